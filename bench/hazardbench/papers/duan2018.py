"""The real-data results of Duan et al. (2018)."""

import tomllib
from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from hazardbench.analysis import report, tables
from hazardbench.analysis.accuracy import Judged, measured
from hazardbench.analysis.fitting import Analysis, FitSpec, analyse
from hazardbench.analysis.risk_groups import draw_groups
from hazardbench.metrics.measures import tertiles
from hazardbench.outputs import OutputFolder
from hazardbench.report.page import Block, Figure, Section, Table, write_page
from hazardbench.report.style import panels, paper_style
from hazardbench.study import shipped_studies
from hazardbench.summary.meta import Pooled, pool

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
Out = Annotated[Path, typer.Option(metavar="DIR")]

_PUBLISHED_GENES = {
    "survemvs": ("CTLA4", "NACAD", "SERPINE1"),
    "lasso": ("ALG11", "CTLA4", "GAMT", "PLCXD3", "SERPINE1"),
}
_CREDIT = (
    "The data are from The Cancer Genome Atlas (TCGA Research Network, https://www.cancer.gov/tcga), "
    "with the outcomes of Liu et al. (Cell 2018)."
)


def recompute_table4() -> dict[str, tuple[Pooled, Pooled]]:
    """For each gene, the result pooled here from the published cohorts, and the published one."""
    path = shipped_studies()["duan2018"].parent / "published" / "duan2018-table4.toml"
    genes = tomllib.loads(path.read_text(encoding="utf-8"))
    return {
        gene: (pool(*zip(*entry["cohorts"].values(), strict=True)), Pooled(*entry["pooled"]))
        for gene, entry in genes.items()
    }


@app.command()
def table4(out: Out) -> None:
    """Pool the published hazard ratios of Table 4 again."""

    def cells(source: str, pooled: Pooled) -> dict[tuple[str, str], str]:
        return {
            (source, "Hazard ratio (95% CI)"): "{:.2f} ({:.2f} to {:.2f})".format(*astuple(pooled)),
            (source, "p"): f"{pooled.p:.2g}",
            (source, "Heterogeneity p"): f"{pooled.heterogeneity_p:.2g}",
            (source, "I squared"): f"{pooled.i_squared:.1%}",
        }

    results = recompute_table4()
    rows = [
        {("", "Gene"): gene} | cells("Recomputed", ours) | cells("Published", theirs)
        for gene, (ours, theirs) in results.items()
    ]
    frame = pd.DataFrame(rows, columns=pd.MultiIndex.from_tuples(rows[0]))
    gap = max(
        abs(round(a, 2) - b)
        for ours, theirs in results.values()
        for a, b in zip(astuple(ours)[:3], astuple(theirs), strict=False)
    )
    note = (
        f"After rounding, no hazard ratio or limit differs by more than {gap:.2f}. The inputs are published "
        "to two decimals. GAMT's published heterogeneity p is an upper bound."
    )
    caption = "Five genes in five GEO cohorts, pooled by DerSimonian and Laird's method."
    section = Section("Meta-analysis", [Table("table4", caption, frame, note)])
    write_page(OutputFolder(out), "Table 4 of Duan et al. (2018)", [section], "From its published hazard ratios")


@app.command()
def stad(features: Path, outcome: Path, out: Out) -> None:
    """Analyse TCGA's stomach cohort. OUTCOME has the columns OS.time, OS, age, sex and stage."""
    spec = FitSpec(
        features=features, outcome=outcome, time="OS.time", event="OS", adjust=("age", "sex", "stage"), prepare="rank"
    )
    analyses = [analyse(spec.model_copy(update={"method": method})) for method in _PUBLISHED_GENES]
    genes = len(analyses[0].data.names)
    difference = (
        f"This follows the paper on a subset of {genes:,} genes, not on its input: it had 390 patients, "
        "2,711 genes chosen against normal tissue, and five covariates. Here the genes are rank-transformed "
        "and the models are adjusted for age, sex and stage. The paper's curves (published log-rank p of "
        "3.87e-07 for SurvEMVS and 1.02e-04 for the lasso) split the patients who were fitted. Ours split "
        "them by pre-validated risk, which holds the covariates too, so the p-values cannot be compared."
    )
    judged = {one.name: one.judged for one in analyses if one.judged}
    accuracy = pd.DataFrame({name: measured(one) for name, one in judged.items()})
    table = Table("accuracy", "Pre-validated accuracy, 10 folds.", accuracy.reset_index(names="Measure"))
    sections = [
        Section("Accuracy", [difference, _figure4(judged), table]),
        *(Section(one.name, _model_blocks(one)) for one in analyses),
        Section("Data", [_CREDIT, *report.data_notes(analyses[0])]),
    ]
    title = "The stomach cancer analysis of Duan et al. (2018)"
    write_page(OutputFolder(out), title, sections, f"TCGA-STAD, run on a subset of {genes:,} genes")


def _figure4(judged: dict[str, Judged]) -> Figure:
    with paper_style():
        figure, axes = panels(len(judged), height=3.2, sharey=True)
        for panel, (name, one) in zip(axes, judged.items(), strict=True):
            draw_groups(panel, one.target, tertiles(one.risk), one.tertiles_p, "Days")
            panel.set_title(f"{name}, on a gene subset")
    return Figure("figure4", "Figure 4: Kaplan-Meier curves by tertile of pre-validated risk.", figure)


def _model_blocks(analysis: Analysis) -> list[Block]:
    name, published = analysis.spec.method, _PUBLISHED_GENES[analysis.spec.method]
    present = [gene for gene in published if gene in analysis.data.names]
    table = tables.in_model(analysis)
    blocks = [tables.effects_table(analysis, table), tables.refit_table(analysis, table)]
    return [
        *report.result(analysis, table),
        f"The paper selected {', '.join(published)}. This subset has {', '.join(present) or 'none'}.",
        *(replace(one, name=f"{name}-{one.name}") if isinstance(one, Table) else one for one in blocks),
    ]
