"""The options that `fit` and `predict` share."""

from pathlib import Path
from typing import Annotated

import typer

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
Drop = Annotated[list[str] | None, typer.Option(metavar="COL", help="A column of FEATURES to leave out.")]
TIME = typer.Option(metavar="COL", help="The column of times. Of several, the first value present is used.")
EVENT = typer.Option(metavar="COL", help="The column of events.")
