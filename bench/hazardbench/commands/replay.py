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
    from hazardbench.records import row_name
    from hazardbench.runner import replay

    record = replay(directory, scenario, replicate, method)
    for suffix, (status, values) in record.scores.items():
        typer.echo(f"{row_name(method, suffix)}: {status}")
        for metric, value in values.items():
            typer.echo(f"  {metric:<20}{value:.6g}")
    typer.echo(record.message, nl=bool(record.message))
