"""`hazardbench predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hazardbench.commands import cohort_options as options
from hazardbench.errors import UserError


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that fit wrote, or a model.json.")],
    features: options.Features,
    at: options.At = None,
    align: Annotated[
        bool, typer.Option("--align", help="Put the cohort on the fitted one's scale, by its ranks.")
    ] = False,
    outcome: options.Outcome = None,
    time: Annotated[list[str] | None, options.TIME] = None,
    event: Annotated[str | None, options.EVENT] = None,
    event_value: options.EventValue = None,
    id: options.Id = None,
    patient: options.Patient = None,
    drop: options.Drop = None,
    where: options.Where = None,
    sheet: options.Sheet = None,
    start: options.Start = None,
    layout: options.Layout = None,
    blocks: options.Blocks = None,
    gene_map: options.GeneMap = None,
    rename: options.Rename = None,
    recode: options.Recode = None,
    rescale: options.Rescale = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder for the validation's report.")] = None,
) -> None:
    """Score new samples, as CSV on standard output. With --time and --event, also validate the model."""
    given = options.keys(locals())
    import pandas as pd

    from hazardbench.analysis import predict, read_model
    from hazardbench.analysis.prediction import with_outcomes
    from hazardbench.cohort.spec import CohortSpec, Sources, each_cohort
    from hazardbench.outputs import spreadsheet_safe

    model, times = read_model(directory), at or ()
    if (time or event or out or (outcome and not model.clinical_columns and not at)) and not (time and event):
        raise UserError("To validate the model, give both --time and --event.")
    if out and (out / "model.json").exists():
        raise UserError(f"{out} holds the report of a fit. Name another folder with --out.")
    kind: Any = CohortSpec if time and event else Sources
    first, *further = options.files(features, outcome)
    specs = each_cohort(kind(**{key: given[key] for key in given.keys() & kind.model_fields} | first), further)
    predictions = [predict(model, spec, times, align) for spec in specs]
    notes = [note for one in predictions for note in one.notes]
    if time and event:
        from hazardbench.analysis.validation import report_validation

        judged = [with_outcomes(model, spec, one, times) for spec, one in zip(specs, predictions, strict=True)]
        notes = [report_validation(model, judged, out)]
    table = predictions[0].table
    if further:
        table = pd.concat([one.table.assign(cohort=number) for number, one in enumerate(predictions, 1)])
    typer.echo(spreadsheet_safe(table).to_csv(index=False, lineterminator="\n").encode(), nl=False)
    for note in notes:
        typer.echo(note, err=True)
