"""A run's report: its two CSV files and its page."""

from pathlib import Path

import pandas as pd

from hazardbench.errors import UserError
from hazardbench.outputs import OutputFolder
from hazardbench.report import design, evidence, views
from hazardbench.report.cohorts import cohort_blocks
from hazardbench.report.external import external_blocks
from hazardbench.report.findings import Findings
from hazardbench.report.inference import inference_blocks
from hazardbench.report.page import Section, write_page
from hazardbench.report.style import paper_style
from hazardbench.report.terminal import terminal_text
from hazardbench.store import read_results, report_lock
from hazardbench.study.report_spec import DesignTable
from hazardbench.summary.means import CELL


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
            folder.write_csv("results.csv", findings.results.table)
            folder.write_csv("summary.csv", _summary_file(findings))
            write_page(folder, study.report.title or study.name, sections, f"Seed {study.seed}. {versions}.")
    return terminal_text(findings, over_cohorts, folder.root / "report.html")


def _summary_file(findings: Findings) -> pd.DataFrame:
    summary = findings.summary.join(findings.published.rename(columns={"figure": "published"}), on=CELL)
    return summary.reset_index()


def _sections(findings: Findings, over_cohorts: list[Section]) -> list[Section]:
    study, own = findings.study, findings.study.report
    has_cohorts = any(
        section.blocks for section in over_cohorts
    )  # Their own figures replace those of single scenarios.
    folded = bool(own.table) or has_cohorts
    frequencies = [] if has_cohorts else views.make(findings, views.standard_frequencies(findings))
    return [
        Section("Aims", _paragraphs(study.aims)),
        *(Section(text.title, _paragraphs(text.body)) for text in own.text),
        Section("Failures", evidence.failure_tables(findings)),
        *over_cohorts,
        Section("Results", views.make(findings, [*own.table, *own.figure])),
        Section("Claims", evidence.claim_tables(findings)),
        Section("Against other figures", evidence.verdict_tables(findings)),
        Section("Overview", [] if has_cohorts else views.make(findings, views.standard_figures(findings))),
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


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
