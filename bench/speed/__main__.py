"""`python -m speed`"""

import sys
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from speed import commands, dense, early_stop, floor, interfaces, jobs, machine, scaling, waiting
from speed.page import write_page
from speed.peers import R_PACKAGES, Peers
from speed.release import measure as beside_release
from speed.timing import Row

REPORTS = Path(__file__).parents[2] / "reports"


def sections(peers: Peers, data: Path | None, release: str | None) -> dict[str, Callable[[], Iterable[Row]]]:
    return {
        "machine": partial(machine.describe, peers),
        "lasso": partial(jobs.lasso, peers),
        "groups": partial(jobs.groups, peers),
        "screening": partial(jobs.screening, peers),
        "wide": partial(jobs.wide, peers),
        "cohorts": partial(jobs.cohorts, peers, data),
        "ridge": partial(dense.cohorts, peers, data),
        "ridge-large": dense.large,
        "release": partial(beside_release, release),
        "everyday": partial(commands.everyday, release, data),
        "large": partial(commands.large, release, data),
        "interfaces": interfaces.measure,
        "scaling": scaling.growth,
        "cores": scaling.cores,
        "floor": floor.measure,
        "waiting": waiting.measure,
        "study": waiting.study,
        "early-stop": early_stop.measure,
    }


def main(
    only: Annotated[list[str] | None, typer.Option(help="Measure only this section. May be repeated.")] = None,
    measure: Annotated[bool, typer.Option(help="Or only rebuild the page from what is kept.")] = True,
    out: Annotated[Path, typer.Option(help="For speed.md and speed/.", show_default="reports")] = REPORTS,
    rscript: Annotated[str, typer.Option(envvar="SPEED_RSCRIPT", help="Runs the R peers.")] = "Rscript",
    adelie: Annotated[str | None, typer.Option(envvar="SPEED_ADELIE", help="A Python with adelie.")] = None,
    glmstar: Annotated[str | None, typer.Option(envvar="SPEED_GLMSTAR", help="A Python with glmstar.")] = None,
    release: Annotated[str | None, typer.Option(envvar="SPEED_RELEASE", help="A Python with 0.1.0.")] = None,
    data: Annotated[Path | None, typer.Option(envvar="HAZARDBENCH_DATA", help="The real cohorts.")] = None,
) -> None:
    """Time sparsehazard beside each installed peer, and write speed.md."""
    pythons = {"scikit-survival": None, "adelie": adelie, "glmstar": glmstar}
    interpreters = {name: python or sys.executable for name, python in pythons.items()}
    known = sections(Peers(interpreters | dict.fromkeys(R_PACKAGES, rscript)), data, release)
    if unknown := set(only or ()) - known.keys():
        raise typer.BadParameter(f"there is no section {min(unknown)!r}; choose from {', '.join(known)}")
    (out / "speed").mkdir(parents=True, exist_ok=True)
    for name in (only or known) if measure else ():
        start = time.monotonic()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pd.DataFrame(known[name]()).to_csv(out / "speed" / f"{name}.csv", index=False, float_format="%.5g")
        typer.echo(f"{name}: {time.monotonic() - start:.0f} s", err=True)
    typer.echo(write_page(out))


if __name__ == "__main__":
    typer.run(main)
