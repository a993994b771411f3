"""One look for every figure: sized for a journal, safe for colour-blind readers, with editable text."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from math import ceil
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator

from hazardbench.report.mathematics import FORMULA, printed_length

PAGE_WIDTH = 7.2
"""Inches across both columns of a journal's page."""
COLUMN_WIDTH = 3.5
INK, GREY, BLUE, RED = "#222222", "#a8a8a8", "#0072b2", "#d5401a"
PALETTE = (BLUE, RED, "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#5d3a9b", "#8c6d31", "#555555")
_MORE_COLOURS = ("#882255", "#a6b727", "#00c1c1")
_MARKERS = "osD^vPX"

_RC = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], ".15"),
    **dict.fromkeys(["axes.labelsize", "axes.titlesize", "legend.title_fontsize"], 8.16),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7.48),
    **dict.fromkeys(["xtick.minor.width", "ytick.minor.width", "grid.linewidth", "patch.linewidth"], 0.8),
    **dict.fromkeys(["xtick.minor.size", "ytick.minor.size"], 3.2),
    **dict.fromkeys(["xtick.direction", "ytick.direction"], "out"),
    **dict.fromkeys(["figure.facecolor", "axes.facecolor", "patch.edgecolor"], "white"),
    **dict.fromkeys(["xtick.bottom", "ytick.left", "axes.spines.bottom", "axes.spines.left"], True),
    **dict.fromkeys(["xtick.top", "ytick.right", "axes.grid"], False),
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # otherwise each drawing measures all tick labels, to see whether a title must move
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.labelsize": "medium",
    "font.family": "sans-serif",
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "#e8e8e8",
    "grid.linestyle": "-",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.solid_capstyle": "round",
    "patch.force_edgecolor": True,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,  # a dollar sign in a user's name is a dollar sign
}


def paper_style() -> AbstractContextManager[None]:
    """Draw inside `with paper_style():`. The caller's own matplotlib settings are left alone."""
    return mpl.rc_context(_RC)  # type: ignore[arg-type]


def panels(
    count: int = 1,
    *,
    columns: int = 3,
    height: float = 2.4,
    width: float = PAGE_WIDTH,
    sharex: bool = False,
    sharey: bool | Literal["row"] = False,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, filled row by row, each row `height` inches high."""
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = Figure(figsize=(width, height * rows + 0.3), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False)
    axes = list(grid.flat)
    for spare in axes[count:]:
        spare.remove()
    for lowest in axes[count - columns : count]:
        lowest.tick_params(labelbottom=True)
    return figure, axes[:count]


def stack(heights: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """Panels across the page, one under the other, each so many inches high."""
    figure = Figure(figsize=(PAGE_WIDTH, sum(heights) + 0.3), layout="constrained")
    return figure, list(figure.subplots(len(heights), height_ratios=heights, squeeze=False).flat)


def side_title(axes: Axes, title: str) -> None:
    """The title of a row of panels, right of its last one."""
    place: dict[str, Any] = {"xycoords": "axes fraction", "xytext": (5, 0), "textcoords": "offset points"}
    size = mpl.rcParams["axes.titlesize"]
    axes.annotate(title, (1, 0.5), rotation=-90, ha="left", va="center", ma="center", size=size, **place)


def label_edges(axes: list[Axes], x: str, y: str) -> None:
    """Label the x axis under each column of panels, and the y axis left of each row."""
    columns = sum(ax.get_subplotspec().is_first_row() for ax in axes)  # type: ignore[union-attr]
    for lowest in axes[-columns:]:
        lowest.set_xlabel(x)
    for leftmost in axes[::columns]:
        leftmost.set_ylabel(y)


def looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name, as keywords for `plot`. No pair repeats before the 85th name."""
    colours = PALETTE + _MORE_COLOURS
    return {
        name: {"color": colours[i % len(colours)], "marker": _MARKERS[i % len(_MARKERS)]}
        for i, name in enumerate(names)
    }


def log_x(axes: Axes) -> None:
    """A logarithmic x axis with plain numbers; the usual labels need the maths parser, which is off."""
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    low, high = sorted(axes.get_xlim())
    if high / low < 100:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def forest(axes: Axes, cells: Any, null: float, look: Mapping[str, Any] | None = None) -> None:
    """Each line's `mean`, `low` and `high` under its name, from the top down, beside a line at the `null`."""
    places, look = range(len(cells)), look or {"color": BLUE, "marker": "o"}
    axes.axvline(null, color=GREY, lw=0.7, zorder=0)
    axes.hlines(places, cells["low"], cells["high"], look["color"], lw=1)
    axes.plot(cells["mean"], places, ls="", ms=3, **look)
    axes.set_yticks(places, cells.index)
    axes.set_ylim(len(cells) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def wrap(name: str, width: int = 36) -> str:
    """A name in lines that fit a panel. A formula stays whole."""
    formulas = (found[0] for found in FORMULA.finditer(name))
    lines = textwrap.fill(FORMULA.sub("\0", name), width)
    return re.sub("\0", lambda _: next(formulas, ""), lines)


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c". Names that have commas of their own are parted by semicolons."""
    comma, last = ("; ", "; and ") if len(names) > 2 and any(", " in name for name in names) else (", ", " and ")
    return last.join(filter(None, [comma.join(names[:-1]), *names[-1:]]))


def _is_named(container: Container) -> bool:
    return not str(container.get_label()).startswith(("_container", "_nolegend_"))


def legend_below(figure: Figure, entries: Mapping[str, Any] | None = None) -> None:
    """One legend for all panels, in room that is added under them. By default it has all that they name."""
    entries = entries or _named(figure)
    longest = max(map(printed_length, entries), default=1)
    lines = ceil(len(entries) / max(1, int(figure.get_figwidth() * 17 / (longest + 8))))
    figure.set_figheight(figure.get_figheight() + 0.17 * lines)
    columns = ceil(len(entries) / lines) if entries else 1
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns, columnspacing=1.4)


def _named(figure: Figure) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        entries |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        # matplotlib leaves out a label that starts with an underscore, as a user's name may.
        entries |= {str(bars.get_label()): bars for bars in axes.containers if _is_named(bars)}
    return entries
