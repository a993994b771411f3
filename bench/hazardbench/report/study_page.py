"""A run's report: its two CSV files and its page."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from hazardbench.errors import UserError
from hazardbench.outputs import OutputFolder, safe_name
from hazardbench.report import design, evidence, opening, views
from hazardbench.report.cohorts import cohort_blocks, cohort_findings
from hazardbench.report.external import external_blocks, external_findings
from hazardbench.report.factors import with_factors
from hazardbench.report.findings import Findings
from hazardbench.report.inference import inference_blocks
from hazardbench.report.page import Block, Figure, Section, write_page
from hazardbench.report.style import paper_style
from hazardbench.report.terminal import terminal_text
from hazardbench.store import read_results, report_lock
from hazardbench.study.report_spec import DesignTable
from hazardbench.summary.means import CELL

_UNFOLDED = 8
"""With more scenarios than this, the tables of all measures open with a click."""


def write_report(directory: Path | str) -> str:
    """Write results.csv, summary.csv, report.html, tables/ and figures/. Return what the terminal shows."""
    with report_lock(Path(directory)), paper_style():
        findings = Findings(read_results(directory))
        if findings.results.table.empty:
            raise UserError(f"{directory} holds no finished fit yet.")
        folder = OutputFolder(directory)
        study = findings.study
        versions = ", ".join(f"{name} {version}" for name, version in findings.results.versions.items())
        over_cohorts = [
            Section("Across cohorts", cohort_blocks(findings)),
            Section("In other cohorts", external_blocks(findings)),
        ]
        sections = _sections(findings, over_cohorts)
        with folder.transaction():
            folder.write_csv("results.csv", with_factors(findings.results.table, findings.results))
            folder.write_csv("summary.csv", _summary_file(findings))
            write_page(folder, study.report.title or study.name, sections, f"Seed {study.seed}. {versions}.")
    return terminal_text(findings, over_cohorts, folder.root / "report.html")


def _summary_file(findings: Findings) -> pd.DataFrame:
    summary = findings.summary.join(findings.published.rename(columns={"figure": "published"}), on=CELL)
    return with_factors(summary.reset_index(), findings.results)


def _sections(findings: Findings, over_cohorts: list[Section]) -> list[Section]:
    study, own = findings.study, findings.study.report
    # The figures of many cohorts replace those of single scenarios.
    has_cohorts = any(section.blocks for section in over_cohorts)
    folded = bool(own.table) or has_cohorts or len(findings.rows) > _UNFOLDED
    frequencies = [] if has_cohorts else views.make(findings, views.standard_frequencies(findings))
    standard = [] if has_cohorts else views.standard_figures(findings)
    taken = {safe_name(view.name) for view in own.figure}
    sections = [
        Section("Aims", _paragraphs(study.aims)),
        *(Section(text.title, _paragraphs(text.body)) for text in own.text),
        Section("Failures", evidence.failure_tables(findings)),
        *over_cohorts,
        Section("Results", views.own(findings, [*own.table, *own.figure])),
        Section("Claims", evidence.claim_tables(findings)),
        Section("Against other figures", evidence.verdict_tables(findings)),
        Section("Overview", views.make(findings, [view for view in standard if safe_name(view.name) not in taken])),
        Section("Intervals and rankings", inference_blocks(findings)),
        Section("All measures", views.make(findings, views.standard_tables(findings)), folded=folded),
        Section("Selection frequencies", frequencies, folded=folded),
        Section(
            "Design",
            [
                *views.make(findings, [DesignTable(kind="design", name="data-generation")]),
                design.ESTIMANDS,
                design.methods_table(findings),
                design.measures_table(findings),
                *evidence.precision_tables(findings),
            ],
        ),
    ]
    main = _main_figure(sections, [own.main_figure, *(view.name for view in standard)])
    rest = [replace(one, blocks=[block for block in one.blocks if block is not main]) for one in sections]
    return [Section("Findings", [*_sentences(findings, has_cohorts), *filter(None, [main])]), *rest]


def _main_figure(sections: list[Section], wanted: list[str]) -> Figure | None:
    """The first of the wanted ones that could be drawn, or else the first on the page."""
    figures = [block for section in sections for block in section.blocks if isinstance(block, Figure)]
    named = (one for name in filter(None, wanted) for one in figures if safe_name(one.name) == safe_name(name))
    return next(named, figures[0] if figures else None)


def _sentences(findings: Findings, has_cohorts: bool) -> list[Block]:
    return [
        *cohort_findings(findings),
        *external_findings(findings),
        *opening.leaders(findings, findings.told_singly(has_cohorts)),
        *opening.cautions(findings),
    ]


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
