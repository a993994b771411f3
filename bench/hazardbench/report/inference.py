"""Figures of intervals and of rankings. A study gets them with the metrics that they explain."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from hazardbench.errors import UserError
from hazardbench.metrics.inference import estimands, ranking
from hazardbench.records import Floats
from hazardbench.report import style
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Block, Figure

_SCENARIOS, _METHODS, _REPLICATES = 4, 4, 200
"""How many of each are drawn, from the first on."""
_INTERVALS = 1000


def inference_blocks(findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    for draw, metrics in ((zip_plot, ("coverage",)), (power_against_fdr, ("selection_auc", "selection_ap"))):
        if rows := _rows_with(findings, metrics):
            try:
                blocks.append(draw(findings, rows))
            except (NothingToShow, UserError) as reason:
                blocks.append(f"A figure is left out: {reason}")
    return blocks


def _rows_with(findings: Findings, metrics: tuple[str, ...]) -> dict[str, list[str]]:
    """In the first scenarios, the rows with one of the metrics. Of a method's rows that agree in it, the first."""
    cells = findings.summary.reset_index()
    cells = cells[cells["metric"].isin(metrics) & (cells["n"] > 0)].drop_duplicates(["scenario", "method"])
    cells = cells.assign(of=cells["method"].map(findings.results.method_of)).drop_duplicates(["scenario", "of", "mean"])
    scenarios = islice(cells.groupby("scenario", sort=False), _SCENARIOS)
    return {str(name): list(part["method"]) for name, part in scenarios}


def _drawn(findings: Findings, rows: dict[str, list[str]]) -> str:
    return (
        f" The first {len(rows)} of {len(findings.rows)} scenarios."
        if len(rows) == _SCENARIOS < len(findings.rows)
        else ""
    )


def zip_plot(findings: Findings, rows: dict[str, list[str]]) -> Figure:
    """After Morris et al. (2019). A panel for each method, and a line of panels for each scenario."""
    methods = list(dict.fromkeys(row for own in rows.values() for row in own))[:_METHODS]
    width = min(style.PAGE_WIDTH, 1.2 + 2.2 * len(methods))
    figure, axes = style.panels(
        len(rows) * len(methods), columns=len(methods), height=1.7, width=width, sharex=True, sharey=True
    )
    for ax, (scenario, row) in zip(axes, ((s, row) for s in rows for row in methods), strict=True):
        if row in rows[scenario]:
            _zip(ax, np.array(list(islice(_errors(findings, scenario, row), _INTERVALS))))
        ax.set_title(f"{findings.label(row)}\n{style.wrap(findings.label(scenario))}")
    style.label_edges(axes, "Interval less truth", "Centile")
    caption = (
        f"The 95% intervals of the true effects, up to {_INTERVALS:,} a panel, each turned so that the effect is "
        "positive. They are ranked by how far the truth is from their middle, against their width. Red ones miss it, "
        "and with the right coverage they begin at the dashed line."
    )
    return Figure("zip", caption + _drawn(findings, rows), figure)


def _errors(findings: Findings, scenario: str, row: str) -> Iterator[Floats]:
    for number, fits in findings.results.fits(scenario, row):
        columns, real = estimands(findings.truth(scenario, number))
        for fit in (fit for fit in fits if fit.interval is not None):
            yield from np.sort((fit.interval[columns] - real[:, None]) * np.sign(real)[:, None])  # type: ignore[index]


def _zip(ax: Axes, errors: Floats) -> None:
    reach = np.abs(errors[np.isfinite(errors)]).max(initial=0)
    low, high = errors.clip(-reach, reach).T
    order = np.argsort(np.abs(low + high) / np.maximum(high - low, 1e-12))
    low, high, centile = low[order], high[order], 100 * np.arange(1, order.size + 1) / order.size
    colours = np.where((low > 0) | (high < 0), style.RED, style.GREY)
    ax.hlines(centile, low, high, colours.tolist(), lw=min(1.5, max(0.25, 80 / order.size)))
    ax.plot(low[low == high], centile[low == high], ".", color=style.RED, ms=1.5)  # effects that were left out
    ax.axvline(0, color=style.INK, lw=0.6)
    ax.axhline(95, color=style.INK, lw=0.6, ls="--")


def power_against_fdr(findings: Findings, rows: dict[str, list[str]]) -> Figure:
    width = min(style.PAGE_WIDTH, 1.4 + 2.1 * len(rows))
    figure, axes = style.panels(len(rows), columns=_SCENARIOS, height=2, width=width, sharex=True, sharey=True)
    for ax, (scenario, own) in zip(axes, rows.items(), strict=True):
        for row in own:
            fdr, power = np.mean(list(_top_columns(findings, scenario, row)), axis=0)
            ax.plot(fdr, power, lw=1, ms=3, markevery=0.15, **findings.look(row))
        ax.set(title=style.wrap(findings.label(scenario), 26), xlim=(-0.03, 1), ylim=(0, 1.03))
    style.label_edges(axes, "FDR", "Power")
    style.legend_below(figure)
    caption = (
        "Power against the false discovery rate, as more and more of each method's top columns are selected. Both are "
        f"means over up to {_REPLICATES} replicates. A column with a score of 0 is never selected."
    )
    return Figure("power-against-fdr", caption + _drawn(findings, rows), figure)


def _top_columns(findings: Findings, scenario: str, row: str) -> Iterator[Floats]:
    """For each fit, the false share and the power of its top 1, 2, ... columns. Tied columns share their hits."""
    for number, fits in islice(findings.results.fits(scenario, row), _REPLICATES):
        real = findings.truth(scenario, number).support
        counts = np.unique(np.geomspace(1, real.size, 200).round())
        for ranks in (ranks for ranks in map(ranking, fits) if ranks is not None and real.any()):
            _, tie, sizes = np.unique(-ranks[ranks > 0], return_inverse=True, return_counts=True)
            found = np.bincount(tie, real[ranks > 0], minlength=sizes.size)
            chosen = np.minimum(counts, sizes.sum())
            hits = np.interp(chosen, np.r_[0, sizes.cumsum()], np.r_[0, found.cumsum()])
            yield np.array([(chosen - hits) / np.maximum(chosen, 1), hits / real.sum()])
