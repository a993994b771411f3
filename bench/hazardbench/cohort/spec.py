"""Where a cohort's files are and how to read them: a scenario's `data` table, and the options of `fit`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from hazardbench.cohort.steps import parse_steps
from hazardbench.errors import UserError


def _as_tuple(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


Names = Annotated[Sequence[str], BeforeValidator(_as_tuple)]
"""One name or several."""


def _check_steps(steps: Sequence[str]) -> Sequence[str]:
    parse_steps(steps)
    return steps


_FILE = re.compile(r".*([/\\].*|\.(csv|tsv|txt|gz|bz2|zst|xz|zip|xlsx|parquet|dta|bed|raw))", re.IGNORECASE)


def _as_blocks(value: object) -> list[Path | str]:
    """Files as paths, so that a study's start from its folder, and prefixes as text."""
    given = [str(item) for item in _as_tuple(value)]
    parts = [part.strip() for item in given for part in ([item] if Path(item).is_file() else item.split(","))]
    return [Path(part) if _FILE.fullmatch(part) or Path(part).is_file() else part for part in parts if part]


class Sources(BaseModel):
    """The files of samples that are to be scored or fitted."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    features: Path
    outcome: Path | None = None
    """The clinical table, where the features' file does not hold its columns itself."""
    id: str | None = None
    drop: Names = ()
    """Columns or rows that are no features."""
    layout: Literal["genes-in-rows", "genes-in-columns"] | None = None
    """Of the features' file."""
    sheet: Names = ()
    """One for each workbook, or one for those that have it."""
    where: Names = ()
    """The rows to use, as COL=VALUE."""
    blocks: Annotated[list[Path | str], PlainValidator(_as_blocks)] = []
    """Prefixes of features' names, and further files of features."""
    gene_map: Path | None = None
    """A table of the file's ids and their genes."""
    rename: Names = ()
    """Columns' new names, as OLD=NEW."""
    recode: Names = ()
    """Levels' new names, as COL:OLD=NEW."""
    rescale: Names = ()
    """Other units, as COL=FACTOR."""

    @property
    def prefixes(self) -> list[str]:
        return [block for block in self.blocks if isinstance(block, str)]

    @property
    def block_files(self) -> list[Path]:
        return [block for block in self.blocks if isinstance(block, Path)]


AnySources = TypeVar("AnySources", bound=Sources)


class CohortSpec(Sources):
    time: Annotated[Names, Field(min_length=1)]
    """One column, or several of which the first value present is used."""
    event: str
    start: str | None = None
    """The column of the dates that time counts from."""
    keep: Names = ()
    """Features that look like outcomes, and are not."""
    patient: str | None = None
    """The column of the patients' ids, where a patient has several samples."""
    event_value: Names = ()
    """The values that mean an event, where the coding does not say."""
    groups: Path | None = None
    pathway_genes_only: bool = False
    prepare: Annotated[Names, AfterValidator(_check_steps)] = ()
    adjust: Names = ()
    """Clinical columns that are always in the model."""
    categorical: Names = ()
    """Further ones, whose numbers are codes."""
    strata: Names = ()
    entry: str | None = None
    weight: str | None = None
    counts: bool = False
    """Whether the weights count repeated rows. Otherwise they are sampling weights."""
    offset: str | None = None
    shared_with: Annotated[list[Path], BeforeValidator(lambda value: list(_as_tuple(value)))] = []
    """Other cohorts' files. Only the features that all of them have are kept."""

    @property
    def files(self) -> dict[str, Path]:
        """The paths that are set, by their keys."""
        named = {key: path for key in ("features", "outcome", "groups", "gene_map") if (path := getattr(self, key))}
        named |= {f"shared with {number}": path for number, path in enumerate(self.shared_with, 1)}
        return named | {f"block {number}": path for number, path in enumerate(self.block_files, 2)}


def files_in(folder: Path) -> dict[str, Path]:
    """The `features` and the `outcome` of a cohort's folder, which are its files features.* and clinical.*."""
    files: dict[str, Path] = {}
    for key, stem in (("features", "features"), ("outcome", "clinical")):
        found = [path for path in sorted(folder.glob(f"{stem}.*")) if path.suffix not in (".bim", ".fam")]
        if len(found) > 1:
            raise UserError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
        if found:
            files[key] = found[0]
    return files if "features" in files else {}


def each_cohort(spec: AnySources, further: Sequence[Mapping[str, Path]]) -> list[AnySources]:
    """A spec, and the same for `further` files. A change of names or units that begins with `2:` is the second's."""
    specs = []
    for number, files in enumerate([{}, *({"outcome": None, **files} for files in further)], 1):
        changes: dict[str, Any] = {}
        for key in ("rename", "recode", "rescale"):
            own = [text for text in getattr(spec, key) if not re.match(rf"(?!{number}:)\d+:", text)]
            changes[key] = [text.removeprefix(f"{number}:") for text in own]
        specs.append(spec.model_copy(update=changes | files))
    return specs
