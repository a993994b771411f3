"""Methods compared over many cohorts: each cohort's result, ranks, and wins against the reference."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import Any

import pandas as pd

from hazardbench.metrics import ACROSS_COHORTS
from hazardbench.outputs import safe_name
from hazardbench.report import style
from hazardbench.report.findings import Findings
from hazardbench.report.numbers import Scale
from hazardbench.report.page import Block, Figure, Table
from hazardbench.study import Validation
from hazardbench.summary.cohorts import cliques, critical_difference, mean_ranks, over_cohorts
from hazardbench.summary.paired import paired_differences


def cohort_blocks(findings: Findings) -> list[Block]:
    """For each scenario with two or more `cohorts`, by the study's first metric that has a direction."""
    blocks: list[Block] = []
    for name, metric, cohorts, table in _tables(findings):
        title = f"{_label(findings, name, cohorts)}: {findings.metric_label(metric)}"
        own: list[Table | Figure] = [
            _summary(findings, table, metric, title),
            *_figures(findings, table, cohorts, metric, title),
            _each_cohort(findings, table, title),
        ]
        blocks += [replace(block, name=f"{safe_name(name)}-{block.name}") for block in own]
    return blocks


def cohort_findings(findings: Findings) -> list[str]:
    """A paragraph for each: who ranks best, whom chance could put there instead, and the gain over the reference."""
    paragraphs = []
    for name, metric, cohorts, table in _tables(findings):
        ranks, means = mean_ranks(table, findings.sign(metric)), over_cohorts(table)
        best, scale = str(ranks.index[0]), Scale.of(means["mean"], means["mcse"])
        text = f"{_label(findings, name, cohorts)}, over {len(table)} cohorts: {findings.label(best)} has "
        mean = f"a mean {findings.metric_label(metric)} of {scale.text(means['mean'][best])}"
        if len(ranks) == 1:
            paragraphs.append(f"{text}{mean}.")
            continue
        place = "joint best" if ranks.iloc[0] == ranks.iloc[1] else "best"
        text += f"the {place} mean rank, {ranks[best]:.1f} among {len(ranks)} methods, and {mean}."
        close = ranks.index[1:][ranks.iloc[1:] <= ranks[best] + critical_difference(len(ranks), len(table))]
        if len(close):
            text += (
                f" Nemenyi's test cannot tell its rank from that of {style.listed(list(close.map(findings.label)))}."
            )
        else:
            text += " By Nemenyi's test it ranks ahead of every other method."
        rival = findings.study.reference if findings.study.reference in ranks.index[1:] else ranks.index[1]
        paragraphs.append(text + _against(findings, table[best] - table[rival], str(rival), metric, scale))
    return paragraphs


def _against(findings: Findings, differences: pd.Series, rival: str, metric: str, scale: Scale) -> str:
    if differences.count() < 2:
        return ""
    mean, low, high = over_cohorts(differences.to_frame()).iloc[0][["mean", "low", "high"]].map(scale.text)
    wins = (findings.sign(metric) * differences > 0).sum()
    return (
        f" It beats {findings.label(rival)} in {wins} of {differences.count()} cohorts,"
        f" and their mean difference is {mean} (95% interval {low} to {high})."
    )


def _label(findings: Findings, name: str, cohorts: dict[str, str]) -> str:
    first = findings.scenarios[next(iter(cohorts))]
    if not first.varied or name in findings.wording.labels:
        return findings.label(name)
    return f"{findings.label(first.family)} ({findings.wording.settings(first.varied)})"


def _tables(findings: Findings) -> Iterator[tuple[str, str, dict[str, str], pd.DataFrame]]:
    """Each collection's name, the metric, its cohorts, and their means by method."""
    named = [name for name in findings.study.metrics or () if name in findings.metrics and findings.sign(name)]
    metric = (named or ACROSS_COHORTS)[0]
    for name, cohorts in _collections(findings).items() if metric in findings.metrics else ():
        means = findings.summary["mean"].xs(metric, level="metric").unstack("method", sort=False)
        table = means.reindex(cohorts).dropna(axis="columns", how="all").dropna(how="all").rename(index=cohorts)
        if len(table) > 1:
            yield name, metric, cohorts, table


def _collections(findings: Findings) -> dict[str, dict[str, str]]:
    """By the name of what they were made from, the scenarios that validate within one cohort, and its name."""
    found: dict[str, dict[str, str]] = {}
    for one in findings.scenarios.values():
        if isinstance(one, Validation) and one.cohort and not one.train and not list(one.plan.trainers(["another"])):
            found.setdefault(one.name.removesuffix(f"[{one.cohort}]"), {})[one.name] = one.cohort
    return found


def _summary(findings: Findings, table: pd.DataFrame, metric: str, title: str) -> Table:
    ranks, means, reference = mean_ranks(table, findings.sign(metric)), over_cohorts(table), findings.study.reference
    scale = Scale.of(means["mean"], means["mcse"])
    frame = pd.DataFrame(
        {"Method": table.columns.map(findings.label), "Mean rank": ranks.map("{:.2f}".format)}, table.columns
    )
    frame["Mean (95% interval)"] = scale.intervals(means)
    numbers = means.assign(rank=ranks)
    if reference in table:
        differences = table.sub(table[reference], axis="index").drop(columns=reference)
        gains, versus = findings.sign(metric) * differences, over_cohorts(differences)
        frame[f"Less {findings.label(str(reference))}"] = scale.intervals(versus)
        frame["Wins"] = (gains > 0).sum().astype(str) + " of " + gains.count().astype(str)
        numbers = numbers.join(versus.assign(wins=(gains > 0).sum()).add_prefix("difference_"))
    note = "Each cohort counts once, and the intervals are over cohorts. A method without a result ranks last."
    numbers = numbers.loc[ranks.index].rename_axis("method").reset_index()
    return Table("summary", f"{title}, over {len(table)} cohorts.", frame.loc[ranks.index], note, numbers)


def _each_cohort(findings: Findings, table: pd.DataFrame, title: str) -> Table:
    scale = Scale.of(table.stack(), table.sem())
    frame = table.map(scale.text).rename(columns=findings.label, index=findings.label).reset_index(names="Cohort")
    return Table(
        "each", f"{title}, in each cohort.", frame, "Means over the repeats.", table.reset_index(names="cohort")
    )


def _figures(findings: Findings, table: pd.DataFrame, cohorts: dict[str, str], metric: str, title: str) -> list[Figure]:
    if table.shape[1] < 2:
        return []
    ranks = mean_ranks(table, findings.sign(metric))
    figures = [_rank_diagram(findings, ranks, len(table), title)]
    if (reference := findings.study.reference) in table:
        best = ranks.index.drop(reference)[0]
        cells = paired_differences(findings.values[[metric]], str(reference), findings.folds)
        cells = cells.xs((best, metric), level=["method", "metric"]).reindex(cohorts).rename(index=cohorts)
        label = f"{findings.metric_label(metric)}: {findings.label(best)} less {findings.label(str(reference))}"
        figures.append(
            _differences(cells.dropna(subset="mean").rename(index=findings.label), findings.look(best), label, title)
        )
    return figures


def _rank_diagram(findings: Findings, ranks: pd.Series, cohorts: int, title: str) -> Figure:
    """Demšar's diagram: the better half of the methods is named on the left of the axis, and the rest on the right."""
    k, critical = len(ranks), critical_difference(len(ranks), cohorts)
    bars, half = cliques(ranks, critical), ceil(k / 2)
    top = 0.6 + 0.4 * len(bars)
    figure, (ax,) = style.panels(height=0.5 + 0.18 * (top + half))
    for place, (name, rank) in enumerate(ranks.items()):
        is_left = place < half
        edge, depth = (0.9, top + place) if is_left else (k + 0.1, top + k - 1 - place)
        look = findings.look(str(name))
        ax.plot([rank, rank, edge], [0, depth, depth], lw=0.9, markevery=[0], clip_on=False, zorder=3, **look)
        side: dict[str, Any] = {"ha": "right", "xytext": (-3, 0)} if is_left else {"ha": "left", "xytext": (3, 0)}
        ax.annotate(
            f"{look['label']} ({rank:.1f})",
            (edge, depth),
            textcoords="offset points",
            va="center",
            annotation_clip=False,
            **side,
        )
    for number, (first, last) in enumerate(bars, 1):
        ax.plot(
            [first - 0.004 * k, last + 0.004 * k],
            [0.4 * number] * 2,
            color=style.INK,
            lw=2.5,
            zorder=4,
            solid_capstyle="round",
            clip_on=False,
        )
    ax.set(xlim=(1, k), ylim=(top + half - 0.5, 0), xticks=range(1, k + 1), yticks=[], xlabel="Mean rank")
    ax.xaxis.set(label_position="top", ticks_position="top")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    caption = f"{title}. A bar joins mean ranks that are within the critical difference, {critical:.2f} (Nemenyi, 5%)."
    return Figure("ranks", caption, figure)


def _differences(cells: pd.DataFrame, look: dict[str, Any], label: str, title: str) -> Figure:
    cells = cells[["mean", "low", "high"]].sort_values("mean")
    cells.loc["Mean over cohorts"] = over_cohorts(cells[["mean"]]).iloc[0]
    figure, (ax,) = style.panels(height=0.5 + 0.14 * len(cells), width=0.7 * style.PAGE_WIDTH)
    style.forest(ax, cells, 0, look)
    ax.plot(cells["mean"].iloc[-1], len(cells) - 1, "D", color=style.INK)
    ax.set_xlabel(label)
    caption = (
        f"{title}. The best-ranked other method less the reference, with 95% intervals. "
        "Those of single cohorts allow for overlapping folds."
    )
    return Figure("differences", caption, figure)
