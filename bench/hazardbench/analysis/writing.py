"""`fit`, from files to files."""

from pathlib import Path

import pandas as pd

from hazardbench.analysis import report
from hazardbench.analysis.fitting import Progress, analyse
from hazardbench.analysis.spec import FitSpec
from hazardbench.analysis.tables import coefficients
from hazardbench.outputs import OutputFolder
from hazardbench.report.page import write_page


def fit(spec: FitSpec, out: Path | str, progress: Progress = iter) -> str:
    """Analyse a cohort, write its files into `out`, and return what the terminal shows."""
    folder = OutputFolder(out)
    for name in ("model.json", "coefficients.csv", "risks.csv", "report.html"):
        folder.claim(name)
    analysis = analyse(spec, progress)
    cohort, model, held_out = analysis.cohort, analysis.trained.model, analysis.prevalidation

    folder.write_text("model.json", model.model_dump_json() + "\n")
    folder.write_csv("coefficients.csv", coefficients(analysis))
    risks = pd.DataFrame({"sample": cohort.samples, "time": cohort.y["time"], "event": cohort.y["event"] * 1})
    if held_out:
        risks = risks.assign(fold=held_out.folds + 1, prevalidated_risk=held_out.risk)
    folder.write_csv("risks.csv", risks)
    found = report.prevalidated_measures(analysis)
    write_page(folder, f"{model.method} on {spec.features.name}", report.fit_sections(analysis, found))

    lines = [*report.data_notes(analysis), "", *report.findings(analysis)]
    if found:
        lines += ["", "Pre-validated:", *(f"  {name}: {value}" for name, value in found.items())]
    return "\n".join([*lines, "", f"The report is {folder.root / 'report.html'}"])
