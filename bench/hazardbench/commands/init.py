"""`hazardbench init`"""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from hazardbench.errors import UserError


def command(directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a starter study with a method of your own to edit."""
    study, methods = directory / "study.toml", directory / "my_methods.py"
    for path in (study, methods):
        if path.exists() or path.is_symlink():
            raise UserError(f"{path} exists. Name another folder: hazardbench init DIR")
    directory.mkdir(parents=True, exist_ok=True)
    for path in (study, methods):
        path.write_bytes((files("hazardbench") / "starter" / path.name).read_bytes())
    typer.echo(f"Wrote {study} and {methods}. Try the method, then run the study:")
    for verb in ("probe", "run"):
        typer.echo(f"  hazardbench {verb} {shlex.quote(str(study))}")
