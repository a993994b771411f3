"""Methods that are trained on some cohorts and tested on another."""

import pandas as pd

from hazardbench.metrics import ACROSS_COHORTS
from hazardbench.metrics.measures import Z95
from hazardbench.report import style
from hazardbench.report.findings import Findings
from hazardbench.report.numbers import Scale
from hazardbench.report.page import Block, Figure, Table
from hazardbench.study import Validation
from hazardbench.summary.cohorts import over_cohorts
from hazardbench.summary.meta import Pooled, pool_concordance

_TRAINED_ON = {"pairs": "one other cohort", "leave-one-out": "all other cohorts"}
_ALL_OTHERS = "all others"
_C = Scale(1, 3)
_PANELS = 3


def external_blocks(findings: Findings) -> list[Block]:
    cells = _cells(findings)
    if cells.empty or cells["is_own"].all():
        return []
    tested = _by_tested_cohort(cells)
    forests = [_forest(findings, str(kind), part) for kind, part in tested.groupby("kind", sort=False)]
    matrices = [_matrix(findings, str(family), part) for family, part in cells.groupby("family", sort=False)]
    return [_summary(findings, tested, cells), *forests, *matrices]


def external_findings(findings: Findings) -> list[str]:
    """For each way to train, the method with the highest mean C in cohorts that it has not seen."""
    cells = _cells(findings)
    if cells.empty or cells["is_own"].all():
        return []
    paragraphs = []
    for kind, part in _by_tested_cohort(cells).groupby("kind", sort=False):
        table = part.pivot_table("c", ["family", "test"], "method").dropna()  # All are judged on the same cohorts.
        if len(table) < 2:
            continue
        best, *others = table.mean().sort_values(ascending=False).index
        gaps = {"lead": table[best] - table[others[0]]} if others else {}
        means = over_cohorts(pd.DataFrame({"c": table[best]} | gaps))
        texts = means["mean"].map(_C.text) + " (95% interval " + means["low"].map(_C.text)
        texts += " to " + means["high"].map(_C.text) + ")"
        text = f"Trained on {_TRAINED_ON.get(str(kind), kind)} and tested in each of {len(table)}, "
        text += f"{findings.label(best)} has {'the highest' if others else 'a'} mean C, {texts['c']}."
        if others:
            text += f" It leads {findings.label(others[0])} by {texts['lead']}"
            text += "." if means["low"]["lead"] > 0 else ", which may be chance."
        paragraphs.append(text)
    return paragraphs


def _cells(findings: Findings) -> pd.DataFrame:
    """The concordance and its error for each way to train, cohort tested and method."""
    lines, means = [], findings.summary["mean"].dropna().to_dict()
    for one in findings.scenarios.values():
        if not (isinstance(one, Validation) and list(one.plan.trainers(["another"]))):
            continue
        trained_on = _ALL_OTHERS if len(one.train) > 1 else next(iter(one.train), one.cohort)
        for row in findings.rows[one.name]:
            c, error = (means.get((one.name, row, metric)) for metric in ACROSS_COHORTS)
            if c is not None:
                lines.append((one.family, one.resampling.kind, trained_on, one.cohort, not one.train, row, c, error))
    return pd.DataFrame(lines, columns=["family", "kind", "train", "test", "is_own", "method", "c", "error"])


def _by_tested_cohort(cells: pd.DataFrame) -> pd.DataFrame:
    """Averaged over the ways to train. Those meet the same patients, so their errors do not shrink."""
    keys = ["kind", "method", "family", "test"]
    tested = cells[~cells["is_own"]].groupby(keys, sort=False)[["c", "error"]].mean()
    return tested.join(cells[cells["is_own"]].groupby(keys)["c"].mean().rename("within")).reset_index()


def _pooled(part: pd.DataFrame) -> Pooled | None:
    """A model that gives all patients one risk has a C of 0.5 without any error. It gets the others' mean error."""
    error = part["error"].where(part["error"] > 0, part["error"][part["error"] > 0].mean())
    return pool_concordance(part["c"].clip(0.01, 0.99), error) if len(part) > 1 and error.notna().all() else None


def _summary(findings: Findings, tested: pd.DataFrame, cells: pd.DataFrame) -> Table:
    lines = []
    for (kind, row), part in tested.groupby(["kind", "method"], sort=False):
        means, pooled = over_cohorts(part[["c", "within"]].assign(gap=part["within"] - part["c"])), _pooled(part)
        texts = _C.intervals(means)
        lines.append(
            {
                "Trained on": _TRAINED_ON.get(str(kind), kind),
                "Method": findings.label(str(row)),
                "Cohorts": len(part),
                "Mean C": texts["c"],
                "Cross-validated C": _C.text(means["mean"]["within"]),
                "Gap": texts["gap"],
                "Random-effects C": f"{pooled.estimate:.3f} ({pooled.low:.3f}, {pooled.high:.3f})" if pooled else "",
                "I squared": f"{pooled.i_squared:.0%}" if pooled else "",
            }
        )
    note = (
        "Each tested cohort counts once, and the 95% intervals are over cohorts. The gap is the C of cross-validation "
        "within a cohort, less its C by a model of other cohorts. The CSV file has every cell."
    )
    return Table("other-cohorts", "Concordance in cohorts that were not trained on.", pd.DataFrame(lines), note, cells)


def _forest(findings: Findings, kind: str, tested: pd.DataFrame) -> Figure:
    rows, cohorts = tested["method"].unique(), tested["test"].unique()
    figure, axes = style.panels(len(rows), columns=_PANELS, height=0.7 + 0.15 * len(cohorts), sharex=True, sharey=True)
    for ax, row in zip(axes, rows, strict=True):
        part = tested[tested["method"] == row]
        own = part.groupby("test")[["c", "error"]].mean().reindex(cohorts).rename(index=findings.label)
        lines = pd.DataFrame(
            {"mean": own["c"], "low": own["c"] - Z95 * own["error"], "high": own["c"] + Z95 * own["error"]}
        )
        pooled = _pooled(part)
        lines.loc["Random effects"] = (pooled.estimate, pooled.low, pooled.high) if pooled else float("nan")
        style.forest(ax, lines, 0.5, findings.look(row))
        ax.plot(lines["mean"].iloc[-1], len(own), "D", color=style.INK)
        ax.set_title(findings.label(row))
    style.label_edges(axes, "C-index", "")
    caption = f"Each cohort's C-index, with its 95% interval, by models of {_TRAINED_ON.get(kind, kind)}."
    return Figure(f"forest-{kind}", caption, figure)


def _matrix(findings: Findings, family: str, cells: pd.DataFrame) -> Figure:
    import seaborn as sns  # It is slow to import, and only this figure needs it.

    rows, cohorts = cells["method"].unique(), list(cells["test"].unique())
    trainers = [*cohorts, *[_ALL_OTHERS] * (_ALL_OTHERS in set(cells["train"]))]
    width = min(style.PAGE_WIDTH, 1.2 + (0.2 + 0.45 * len(cohorts)) * min(len(rows), _PANELS))
    figure, axes = style.panels(len(rows), columns=_PANELS, height=1.3 + 0.22 * len(trainers), width=width, sharey=True)
    for ax, row in zip(axes, rows, strict=True):
        table = cells[cells["method"] == row].pivot_table("c", "train", "test").reindex(index=trainers, columns=cohorts)
        table = table.rename(index=findings.label, columns=findings.label)
        look = {
            "cmap": "RdBu",
            "vmin": 0.25,
            "vmax": 0.75,
            "cbar": False,
            "linewidths": 0.5,
            "annot_kws": {"size": 6.5},
        }
        sns.heatmap(table, ax=ax, annot=len(cohorts) <= 8, fmt=".2f", xticklabels=True, yticklabels=True, **look)
        ax.set(title=findings.label(row), xlabel="", ylabel="")
        ax.tick_params(length=0)
        ax.tick_params(axis="x", rotation=90)
        ax.tick_params(axis="y", rotation=0)
    style.label_edges(axes, "Tested on", "Trained on")
    caption = f"{findings.label(family)}: the C-index by training and test cohort. The diagonal is cross-validation."
    return Figure(f"matrix-{family}", caption, figure)
