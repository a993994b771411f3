"""`hazardbench report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run, finished or not.")],
) -> None:
    """Compile a run's stored fits into CSV files, tables, figures and one page."""
    from hazardbench.report import write_report

    print(write_report(directory))
