"""`hazardbench probe`"""

from typing import Annotated

import typer

from hazardbench.commands.options import Overrides, StudySource


def command(
    source: StudySource,
    method: Annotated[list[str] | None, typer.Option(help="Try only this one. May be repeated.")] = None,
    settings: Overrides = None,
) -> None:
    """Try a study's methods on easy data, and exit 1 on a fault such as a wrong shape or a reversed risk."""
    from hazardbench.evaluation.probing import probe
    from hazardbench.study import load_study, pick

    study, passed = load_study(source, settings or ()), True
    for spec in pick(study.methods, method or (), "method"):
        findings = probe(spec, study.folder)
        passed &= not findings
        typer.echo("\n".join(findings or [f"{spec.name}: ok"]))
    raise typer.Exit(0 if passed else 1)
