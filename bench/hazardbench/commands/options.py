"""Arguments and options that several commands share."""

from typing import Annotated

import typer

StudySource = Annotated[str, typer.Argument(metavar="STUDY", help="A study file, or a shipped study's name.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Replaces the study's seed.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=1024, help="Workers.  [default: one a core]")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Replaces a key of the study, of the scenario or method that KEY starts with, or else of every "
        "scenario: time_limit=60, s1.n=200, data.features=expr.tsv. May be repeated.",
    ),
]


def overrides(settings: list[str] | None, seed: int | None) -> list[str]:
    return [*(settings or []), *([] if seed is None else [f"seed={seed}"])]
