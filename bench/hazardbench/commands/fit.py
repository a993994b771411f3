"""`hazardbench fit`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from hazardbench.commands import cohort_options as options
from hazardbench.commands.options import Jobs
from hazardbench.errors import UserError


def _column(help: str) -> Any:
    return typer.Option(metavar="COL", help=help)


def command(
    features: options.Features,
    time: Annotated[list[str], options.TIME],
    event: Annotated[str, options.EVENT],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model and its report.")],
    outcome: options.Outcome = None,
    event_value: options.EventValue = None,
    id: options.Id = None,
    patient: options.Patient = None,
    drop: options.Drop = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A feature that looks like an outcome, and is none.")
    ] = None,
    where: options.Where = None,
    sheet: options.Sheet = None,
    start: options.Start = None,
    layout: options.Layout = None,
    blocks: options.Blocks = None,
    gene_map: options.GeneMap = None,
    rename: options.Rename = None,
    recode: options.Recode = None,
    rescale: options.Rescale = None,
    shared_with: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Fit only the features that this file has too.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="A built-in, a row such as lasso.1se, module:name or file.R:name.")
    ] = "auto",
    row: Annotated[str | None, typer.Option(metavar="NAME", help="Which, if your own method gives several.")] = None,
    signature: Annotated[int | None, typer.Option(min=1, metavar="K", help="Keep at most K features.")] = None,
    repeats: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="Average the tuning over N draws of its folds.")
    ] = 1,
    param: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A parameter of the estimator.")] = None,
    groups: Annotated[Path | None, typer.Option(metavar="GMT", help="Gene sets.")] = None,
    pathway_genes_only: Annotated[
        bool, typer.Option("--pathway-genes-only", help="Leave out the features that are in no set.")
    ] = False,
    prepare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STEP",
            help="In order: expression, zeros, variation, fold-change, normalise (for counts), log, rank, clip, "
            "impute, or screen:0.005.",
        ),
    ] = None,
    adjust: Annotated[list[str] | None, _column("A covariate that is always in the model, unpenalised.")] = None,
    categorical: Annotated[list[str] | None, _column("Such a covariate whose numbers are codes.")] = None,
    strata: Annotated[list[str] | None, _column("Each level has a baseline hazard of its own.")] = None,
    entry: Annotated[str | None, _column("The time from which a patient is at risk.")] = None,
    weight: Annotated[str | None, _column("Sampling weights.")] = None,
    counts: Annotated[bool, typer.Option("--counts", help="The weights count repeated rows.")] = False,
    offset: Annotated[str | None, _column("A known term of the log hazard.")] = None,
    at: options.At = None,
    folds: Annotated[int, typer.Option(min=0, help="Folds of the pre-validation; 0 leaves it out.")] = 10,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the folds.")] = 0,
    jobs: Jobs = None,
) -> None:
    """Select features in your own cohort, estimate the accuracy honestly, and store the model."""
    given = options.keys(locals())
    from rich.console import Console
    from rich.progress import track

    from hazardbench.analysis import FitSpec, fit
    from hazardbench.cohort.steps import parse_steps

    parse_steps(prepare or ())
    first, *further = options.files(features, outcome)
    own = {key: given[key] for key in given.keys() & FitSpec.model_fields}
    spec = FitSpec(**own | first, further=further, params=dict(map(_parameter, param or ())))
    console = Console(stderr=True)
    bar = partial(track, description="Pre-validating", console=console, transient=True, disable=not console.is_terminal)
    typer.echo(fit(spec, out, bar))


def _parameter(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--param takes KEY=VALUE, not {text!r}.")
    try:
        return key, json.loads(value)
    except json.JSONDecodeError:
        return key, value
