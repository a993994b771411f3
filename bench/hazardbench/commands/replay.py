"""`hazardbench replay`"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")],
    scenario: Annotated[str, typer.Option()],
    replicate: Annotated[int, typer.Option(min=1)],
    method: Annotated[str, typer.Option()],
) -> None:
    """Fit one method to one replicate again, in this process, and show its metrics or its traceback."""
    from hazardbench.runner import replay

    for row, (status, values) in replay(directory, scenario, replicate, method).items():
        typer.echo(f"{row}: {status}")
        for metric, value in values.items():
            typer.echo(f"  {metric:<20}{value:.6g}")
