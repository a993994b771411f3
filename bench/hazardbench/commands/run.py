"""`hazardbench run`"""

from pathlib import Path
from typing import Annotated

import typer

from hazardbench.commands.options import Jobs, Overrides, Seed, StudySource, overrides


def command(
    source: StudySource,
    out: Annotated[Path | None, typer.Option(help="The folder to write into.  [default: results/NAME]")] = None,
    replicates: Annotated[int | None, typer.Option(min=1, help="Replaces every scenario's number.")] = None,
    seed: Seed = None,
    jobs: Jobs = None,
    scenario: Annotated[list[str] | None, typer.Option(help="Run only this one. May be repeated.")] = None,
    method: Annotated[list[str] | None, typer.Option(help="Run only this one. May be repeated.")] = None,
    settings: Overrides = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Repeat the fits that failed before.")] = False,
) -> None:
    """Run a study and write its report. A second run does only what is missing."""
    from hazardbench.outputs import OutputFolder, safe_name
    from hazardbench.runner import run_study
    from hazardbench.store import locked
    from hazardbench.study import load_study, narrow
    from hazardbench.summary.published import benchmarks_of

    study = load_study(source, overrides(settings, seed))
    benchmarks_of(study)  # A mistake in them is told before the run.
    study = narrow(study, scenario or (), method or (), replicates)
    out = out or Path("results", safe_name(study.name))
    with locked(out):
        for name in ("results.csv", "summary.csv", "report.html"):
            OutputFolder(out).claim(name)
        try:
            run_study(study, out, jobs=jobs, cluster=cluster, retry=retry)
        except KeyboardInterrupt:
            typer.echo("Stopped. Finished fits are kept: run the same command to go on.", err=True)
            raise typer.Exit(130) from None

        from hazardbench.commands import report

        report.command(out)
