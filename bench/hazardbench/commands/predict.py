"""`hazardbench predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hazardbench.commands.cohort_options import (
    EVENT,
    TIME,
    Blocks,
    Drop,
    EventValue,
    Features,
    Id,
    Layout,
    Outcome,
    Patient,
    Sheet,
    Start,
    Where,
)
from hazardbench.errors import UserError


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that fit wrote, or a model.json.")],
    features: Features,
    at: Annotated[
        list[float] | None, typer.Option(metavar="TIME", help="Also give the probability of outliving this time.")
    ] = None,
    outcome: Outcome = None,
    time: Annotated[list[str] | None, TIME] = None,
    event: Annotated[str | None, EVENT] = None,
    event_value: EventValue = None,
    id_column: Id = None,
    patient: Patient = None,
    drop: Drop = None,
    where: Where = None,
    sheet: Sheet = None,
    start: Start = None,
    layout: Layout = None,
    blocks: Blocks = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder for the validation's report.")] = None,
) -> None:
    """Score new samples, as CSV on standard output. With --time and --event, also validate the model."""
    from hazardbench.analysis import predict, read_model, validate
    from hazardbench.cohort.spec import CohortSpec, Sources
    from hazardbench.outputs import spreadsheet_safe

    model = read_model(directory)
    if (time or event or out or (outcome and not model.clinical_columns and not at)) and not (time and event):
        raise UserError("To validate the model, give both --time and --event.")
    if out and (out / "model.json").exists():
        raise UserError(f"{out} holds the report of a fit. Name another folder with --out.")
    sources = Sources(
        features=features,
        outcome=outcome,
        id=id_column,
        drop=drop or (),
        where=where or (),
        sheet=sheet or (),
        layout=layout.value if layout else None,
        blocks=[*(blocks or ())],
    )
    prediction = predict(model, sources, at or ())
    notes = prediction.notes
    if time and event:
        spec = CohortSpec(
            **dict(sources), time=time, event=event, event_value=event_value or (), patient=patient, start=start
        )
        notes = [*notes, validate(model, spec, out)]
    typer.echo(spreadsheet_safe(prediction.table).to_csv(index=False, lineterminator="\n").encode(), nl=False)
    for note in notes:
        typer.echo(note, err=True)
