"""The one error that bad input raises."""

from typing import Any


class InputError(ValueError):
    """Data or parameters that no model can be fitted to."""


def require(condition: Any, message: str) -> None:
    if not condition:
        raise InputError(message)
