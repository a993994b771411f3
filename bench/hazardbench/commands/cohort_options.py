"""The options that `fit` and `predict` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hazardbench.errors import UserError


class Layouts(StrEnum):
    ROWS = "genes-in-rows"
    COLUMNS = "genes-in-columns"


Features = Annotated[
    list[Path],
    typer.Argument(
        metavar="FEATURES...",
        help="For each cohort: a table with genes in rows or columns, a PLINK .bed file, survset:NAME, or a folder "
        "with the files features.* and clinical.*.",
    ),
]
Outcome = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Each cohort's clinical table, if FEATURES lacks its columns.")
]
At = Annotated[list[float] | None, typer.Option(metavar="TIME", help="A time at which to give or judge survival.")]
GeneMap = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of FEATURES' ids and their genes.")]
Rename = Annotated[list[str] | None, typer.Option(metavar="OLD=NEW", help="A column's new name.")]
Recode = Annotated[list[str] | None, typer.Option(metavar="COL:OLD=NEW", help="A level's new name.")]
Rescale = Annotated[list[str] | None, typer.Option(metavar="COL=FACTOR", help="Another unit, as in age=1/365.25.")]
EventValue = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="A value that means an event, as 2 in a 1/2 coding.")
]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column of sample ids.")]
Drop = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column or a gene of FEATURES to leave out.")]
Patient = Annotated[str | None, typer.Option(metavar="COL", help="The patients' ids, where one has several samples.")]
Where = Annotated[list[str] | None, typer.Option(metavar="COL=VALUE", help="Use only the rows with this value.")]
Sheet = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A workbook's sheet.")]
Start = Annotated[str | None, typer.Option(metavar="COL", help="The dates that time counts from, if --time has dates.")]
Layout = Annotated[Layouts | None, typer.Option(help="How FEATURES lies, if that is not found.")]
Blocks = Annotated[
    list[str] | None,
    typer.Option(metavar="PREFIX|FILE", help="An omics block: a prefix of features' names, or a further file."),
]
TIME = typer.Option(metavar="COL", help="The column of times. Of several, the first value present is used.")
EVENT = typer.Option(metavar="COL", help="The column of events.")


def keys(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as the keys of a spec, which have the same names."""
    given = {key: value for key, value in arguments.items() if value is not None and key not in ("features", "outcome")}
    return given | ({"layout": given["layout"].value} if "layout" in given else {})


def files(features: list[Path], outcomes: list[Path] | None) -> list[dict[str, Any]]:
    """Each cohort's `features` and `outcome`."""
    from hazardbench.cohort.spec import files_in

    if outcomes and len(outcomes) != len(features):
        raise UserError(f"Give --outcome once for each of the {len(features)} files of features, in their order.")
    found = [files_in(path) or {"features": path} for path in features]
    return [own | {"outcome": outcomes[at]} if outcomes else own for at, own in enumerate(found)]
