"""The options that `fit` and `predict` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Layouts(StrEnum):
    ROWS = "genes-in-rows"
    COLUMNS = "genes-in-columns"


Features = Annotated[
    Path,
    typer.Argument(
        metavar="FEATURES", help="A table with genes in rows or columns, a PLINK .bed file, or survset:NAME."
    ),
]
Outcome = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The clinical table, if FEATURES does not hold its columns.")
]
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
