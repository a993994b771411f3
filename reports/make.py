"""Make the reports again: `python reports/make.py [NAME ...]`. README.md, beside this file, says what each needs."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

ROOT = Path(__file__).resolve().parents[1]
_KEPT = ("report.html", "summary.csv")
_FEWEST_EVENTS = 40

_TCGA = {
    "ov": ("tcga_ov_rnaseq_1000", '["expression", "zeros", "variation", "log"]'),
    "luad": ("tcga_luad_2812", '["rank"]'),
    "brca": ("tcga_brca_6000", "[]"),
}
_RUN, _DUAN = "hazardbench.cli run", "hazardbench.analysis.duan2018"


def _files(cohort: str) -> tuple[str, str]:
    return f"data/cohorts/{cohort}.expr.tsv.gz", f"data/cohorts/{cohort}.survival.tsv"


def _on_tcga(study: str, name: str) -> str:
    cohort, steps = _TCGA[name]
    features, outcome = _files(cohort)
    return f"{_RUN} {study} --set data.features={features} --set data.outcome={outcome} --set 'data.prepare={steps}'"


_KEGG = "--set data.groups=data/genesets/enrichr.KEGG_2016.gmt"
_PLASMODE = f"{_RUN} frontier-plasmode --replicates 100 --set covariates.path="
COMMANDS = {
    **{
        study: f"{_RUN} {study}"
        for study in ("gate", "duan2018", "tang2019", "dai2019", "svb", "interactions", "survset")
    },
    "frontier": f"{_RUN} frontier --replicates 50",
    "cohorts": f"{_RUN} cohorts --set features.cohorts=benchmark --set with-covariates.cohorts=with-covariates",
    "cohorts-rivals": f"{_RUN} cohorts-rivals --set cohorts=benchmark",
    "other-cohorts": f"{_RUN} other-cohorts.toml",
    "frontier-expression": _PLASMODE + _files("tcga_brca_6000")[0],
    "frontier-genotypes": _PLASMODE + "data/formats/plink/1000G_eur_chr22.bed",
    **{f"frontier-{name}": _on_tcga("frontier-cohort", name) for name in _TCGA},
    **{f"tang2019-{name}": f"{_on_tcga('tang2019-cohort', name)} {_KEGG}" for name in _TCGA},
    "duan2018-stad": f"{_DUAN} stad {' '.join(_files('tcga_stad_1558'))}",
    "duan2018-table4": f"{_DUAN} table4",
}
"""Each is a module with its arguments, and runs in the work folder."""


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target.resolve())


def _link_data(work: Path, data: Path) -> None:
    """Under short names, so that no report shows a path of this machine."""
    _link(work / "data", data)
    _link(work / "suite", data / "suite")
    shutil.copy(ROOT / "reports" / "other-cohorts" / "study.toml", work / "other-cohorts.toml")
    for cohort in pd.read_csv(data / "suite" / "index.csv").query(f"events >= {_FEWEST_EVENTS}").itertuples():
        for folder in ["benchmark", "with-covariates"] if pd.notna(cohort.covariates) else ["benchmark"]:
            _link(work / folder / cohort.name, data / "suite" / cohort.name)


def _keep(made: Path, name: str) -> None:
    """Copy the page, the summary, and the figures that the README or the manual shows."""
    pages = "".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    for file in [*_KEPT, *re.findall(rf"reports/{name}/(figures/[\w-]+\.png)", pages)]:
        if (made / file).exists():
            (ROOT / "reports" / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(made / file, ROOT / "reports" / name / file)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    data: Annotated[Path | None, typer.Option(envvar="HAZARDBENCH_DATA", help="The real cohorts.")] = None,
    work: Annotated[Path, typer.Option(help="For the whole reports and their fits.", show_default="results")] = ROOT
    / "results",
) -> None:
    """Run each report's command, and copy what the repository keeps of it. A run that was stopped goes on."""
    if unknown := set(names or ()) - COMMANDS.keys():
        raise typer.BadParameter(f"there is no report {min(unknown)!r}; choose from {', '.join(COMMANDS)}")
    work.mkdir(parents=True, exist_ok=True)
    if data:
        _link_data(work, data)
    failed = []
    for name in names or COMMANDS:
        command = [sys.executable, "-m", *shlex.split(COMMANDS[name]), "--out", name]
        if subprocess.run(command, cwd=work, check=False).returncode:
            failed.append(name)
        else:
            _keep(work / name, name)
    if failed:
        sys.exit(f"Not made: {', '.join(failed)}")


if __name__ == "__main__":
    typer.run(main)
