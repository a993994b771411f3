"""`hazardbench simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from hazardbench.commands.options import Overrides, Seed, StudySource, overrides


def command(
    source: StudySource,
    out: Annotated[Path, typer.Option(help="The folder to write into.")],
    scenario: Annotated[str | None, typer.Option(help="Needed where the study has several.")] = None,
    replicate: Annotated[int, typer.Option(min=1)] = 1,
    seed: Seed = None,
    settings: Overrides = None,
) -> None:
    """Export one replicate as CSV files, exactly as the study's methods get it."""
    from hazardbench.metrics.prediction import censoring
    from hazardbench.scenarios import make_replicate, survey
    from hazardbench.scenarios.export import export
    from hazardbench.study import load_study, pick_one

    study = load_study(source, overrides(settings, seed))
    chosen = pick_one(study.scenarios, scenario, "scenario")
    survey(chosen, study.seed, study.folder)
    data = make_replicate(chosen, study.seed, replicate, study.folder)
    names = export(data, out)
    typer.echo(f"Wrote {', '.join(names)} into {out}. {censoring(data, ()):.1%} of the training rows are censored.")
