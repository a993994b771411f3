"""The one exception that means "the user can mend this"."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in a user's file or options. Commands print its message and exit 2, with no traceback."""


def one_line(error: BaseException) -> str:
    """An exception as a failure's message. Ours need no class name before them."""
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def unknown(noun: str, word: object, valid: Iterable[str]) -> str:
    """Say that `word` is not among `valid`, and name the nearest that is."""
    choices = list(dict.fromkeys(valid))
    nearest = difflib.get_close_matches(str(word).lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices[:40])}"
    return f"unknown {noun} {word!r}; {hint}"
