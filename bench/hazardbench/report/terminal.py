"""What a run prints at its end."""

from io import StringIO
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from hazardbench.report import views
from hazardbench.report.evidence import tally
from hazardbench.report.findings import Findings
from hazardbench.report.tables import metrics_table
from hazardbench.study.report_spec import MetricsTable

_LINES = 80
_PLAIN = str.maketrans("\u2212\u2013\u2003\u2500", "-- -")


def terminal_text(findings: Findings, page: Path) -> str:
    shown = views.first_scenarios(findings, _LINES)
    metrics = [
        name for name in views.headline(findings) if name != "test_pl" or "tpr" not in findings.metrics
    ]
    means = metrics_table(
        findings, MetricsTable(kind="metrics", name="", scenarios=shown, metrics=metrics), 0
    )
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for title, kind in zip(means.header, means.kinds, strict=True):
        table.add_column(title, justify="right" if kind == "number" else "left")
    for row in means.rows:
        table.add_row(*row)
    text = StringIO()
    Console(file=text, width=240, markup=False, emoji=False, color_system=None).print(table)

    lines = [text.getvalue(), means.note]
    if len(shown) < len(findings.rows):
        lines.append(f"These are the first {len(shown)} of {len(findings.rows)} scenarios.")
    for source, cells in findings.verdicts.groupby("source", sort=False):
        lines.append(f"Cells against {source}: {tally(cells)}.")
    if failures := findings.results.failures:
        lines.append(f"Failures: {len(failures)}. The first: {failures[0].message}\n  {failures[0].command}")
    if strangers := findings.unknown_names():
        lines.append(f"The study's report names what this run does not have: {', '.join(strangers)}.")
    return "\n".join([*lines, f"The report is {page}"]).translate(_PLAIN)
