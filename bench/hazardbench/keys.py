"""The bases of the tables in a study file and in model.json."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Union

from pydantic import BaseModel, ConfigDict, Field

File = Annotated[Path, Field(strict=False)]


class Spec(BaseModel):
    """A table of a study file. It is strict, so that `n = true` or `p = "1,000"` is never a number."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Stored(BaseModel):
    """A part of model.json. An unknown key is an error, since ignoring it could change a risk."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def any_kind_of(base: type[Spec]) -> Any:
    """The type of a table whose `kind` picks one of the subclasses of `base`, so that no list names them."""
    kinds = base.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    kinds = [kind for kind in kinds if "kind" in kind.model_fields]
    return Annotated[Union[*kinds], Field(discriminator="kind")]


def flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `times.shape` as a table in a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
