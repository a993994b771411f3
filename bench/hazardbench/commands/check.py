"""`hazardbench check`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")],
    baseline: Annotated[Path, typer.Option(metavar="FILE", help="An earlier run's summary.csv.")],
) -> None:
    """Exit with status 1 if a method is worse than the baseline beyond Monte Carlo error."""
    from hazardbench.gate import check

    outcome = check(directory, baseline)
    print(outcome)
    if not outcome.passed:
        raise typer.Exit(1)
