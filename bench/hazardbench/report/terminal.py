"""What a run prints at its end."""

from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path

import rich.box
import rich.table
from rich.console import Console

from hazardbench.report import views
from hazardbench.report.alignment import joined
from hazardbench.report.evidence import tally
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.formats import Table
from hazardbench.report.mathematics import render
from hazardbench.report.page import Section
from hazardbench.report.tables import metrics_table
from hazardbench.study import Validation
from hazardbench.study.report_spec import MetricsTable

_LINES, _COLUMNS = 60, 5
_PLAIN = str.maketrans("\u2212\u2013\u2500\u2003\u2800", "---  ")


def terminal_text(findings: Findings, over_cohorts: Sequence[Section], page: Path) -> str:
    """The main metrics, the study's own first table of means, and whatever needs attention."""
    own = [view for view in findings.study.report.table if view.kind == "metrics"]
    blocks = [block for section in over_cohorts for block in section.blocks]
    lines = [_text(block) for block in blocks if isinstance(block, Table) and not block.name.endswith("-each")]
    for view in [*_main_tables(findings, has_cohorts=bool(lines)), *own[:1]]:
        with suppress(NothingToShow):
            lines.append(_text(metrics_table(findings, view, side_by_side=0)))
    for source, cells in findings.verdicts.groupby("source", sort=False):
        lines.append(f"Cells against {source}: {tally(cells)}.")
    if failures := findings.results.failures:
        lines.append(f"Failures: {len(failures)}. The first: {failures[0].message}\n  {failures[0].command}")
    if strangers := findings.unknown_names():
        lines.append(f"The study's report names what this run does not have: {', '.join(strangers)}.")
    return "\n".join([*lines, *filter(None, [findings.unfinished]), f"The report is {page}"]).translate(_PLAIN)


def _main_tables(findings: Findings, has_cohorts: bool) -> list[MetricsTable]:
    """Simulations and cohorts have different metrics. Each kind gets a table, so that neither crowds the other out."""
    kinds: dict[str, list[str]] = {}
    for name in findings.told_singly(has_cohorts):
        kind = "cohorts" if isinstance(findings.scenarios[name], Validation) else "simulations"
        kinds.setdefault(kind, []).append(name)
    tables = []
    for kind, names in kinds.items():
        shown = views.first_scenarios(findings, _LINES, names)
        title = findings.study.name if len(names) == len(findings.scenarios) else f"{findings.study.name}: {kind}"
        caption, metrics = f"{title}.{views.part(findings, shown, names)}", findings.headline_of(names)[:_COLUMNS]
        tables.append(MetricsTable(kind="metrics", name="", caption=caption, scenarios=shown, metrics=metrics))
    return tables


def _text(table: Table) -> str:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for title, kind in zip(table.header, table.kinds, strict=True):
        grid.add_column(render(title), justify="right" if kind == "number" else "left")
    for row in table.padded_rows:
        grid.add_row(*(joined(cell, render, lambda blank: "\u2800" * len(blank)) for cell in row))  # rich strips spaces
    text = StringIO()
    Console(file=text, width=240, markup=False, emoji=False, color_system=None).print(grid)
    return f"{render(table.caption)}\n{text.getvalue()}{render(table.note)}\n"
