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
    """The table of features, with genes in rows or in columns; a PLINK file; or `survset:NAME`."""
    outcome: Path | None = None
    """The clinical table, where the features' file does not hold its columns itself."""
    id: str | None = None
    """The column of the sample ids, if the one that is found is wrong."""
    drop: Names = ()
    """Columns or genes of the features' file to leave out."""
    layout: Literal["genes-in-rows", "genes-in-columns"] | None = None
    """How the features' file lies, if its ids do not show that."""
    sheet: Names = ()
    """A workbook's sheet. Several go to the workbooks in order: features, outcome, blocks."""
    where: Names = ()
    """Use only the rows with `COL=VALUE`. Values of one column are alternatives, and all columns must agree."""
    blocks: Annotated[list[Path | str], PlainValidator(_as_blocks)] = []
    """Omics blocks: prefixes of features' names, or further files of features."""
    gene_map: Path | None = None
    """A table whose first two columns are the file's ids and their genes. A gene is the mean of its probes."""
    rename: Names = ()
    """Columns' new names, as `OLD=NEW`."""
    recode: Names = ()
    """Levels' new names, as `COL:OLD=NEW`."""
    rescale: Names = ()
    """Other units, as `COL=FACTOR`."""

    @property
    def prefixes(self) -> list[str]:
        return [block for block in self.blocks if isinstance(block, str)]

    @property
    def block_files(self) -> list[Path]:
        return [block for block in self.blocks if isinstance(block, Path)]


AnySources = TypeVar("AnySources", bound=Sources)


class CohortSpec(Sources):
    """A cohort's files, and how to read them. The keys are the options of `fit`, with underscores for dashes."""

    time: Annotated[Names, Field(min_length=1)]
    """The column of times. Of several, the first value present is used."""
    event: str
    """The column of events."""
    start: str | None = None
    """The column of the dates that time counts from, where `time` has dates."""
    keep: Names = ()
    """Features that look like outcomes, and are not."""
    patient: str | None = None
    """The column of the patients' ids, if the one that is found is wrong or none is found."""
    event_value: Names = ()
    """The values that mean an event, where the coding does not say. All others are censored."""
    groups: Path | None = None
    """Gene sets, as a GMT file."""
    pathway_genes_only: bool = False
    """Leave out the features that are in no gene set."""
    prepare: Annotated[Names, AfterValidator(_check_steps)] = ()
    """Preparation steps in their order, such as `["log", "screen:top=500"]`."""
    adjust: Names = ()
    """Clinical columns that are always in the model. `"*"` is every other column of `outcome`."""
    categorical: Names = ()
    """Further such columns, whose numbers are codes."""
    strata: Names = ()
    """Columns whose levels, or combinations of levels, each have a baseline hazard of their own."""
    entry: str | None = None
    """The column of the times after which patients are at risk."""
    weight: str | None = None
    """The column of sampling weights."""
    counts: bool = False
    """Whether the weights count repeated rows. Otherwise they are sampling weights."""
    offset: str | None = None
    """The column of a known term of the log hazard."""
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
