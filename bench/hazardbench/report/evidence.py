"""How far the results can be trusted: verdicts on others' figures, claims, failures and precision."""

import pandas as pd

from hazardbench.report.findings import OUTCOMES, Findings
from hazardbench.report.formats import Table
from hazardbench.report.tables import once
from hazardbench.summary.means import ROW, replicates_needed
from hazardbench.summary.published import TOLERANCE

_SHOWN = 30


def tally(cells: pd.DataFrame) -> str:
    counts = cells["verdict"].replace("", "too few replicates").value_counts()
    return ", ".join(f"{verdict}: {count}" for verdict, count in counts.items())


def verdict_tables(findings: Findings) -> list[Table]:
    """One table for each source, with its cause beside each cell that does not agree."""
    tables = []
    for number, (source, cells) in enumerate(findings.verdicts.reset_index().groupby("source", sort=False), 1):
        published = cells["is_published"].all()
        scale = findings.scales(cells)
        lines = [
            {
                "Scenario": findings.label(cell.scenario),
                "Method": findings.label(cell.method),
                "Measure": scale[cell.metric].title(findings.metric_label(cell.metric)),
                "Ours": scale[cell.metric].with_error(cell.mean, cell.mcse),
                "Published" if published else "Theirs": scale[cell.metric].exact(cell.figure),
                "z": round(cell.z, 1),
                "Verdict": cell.verdict,
            }
            for cell in cells.itertuples()
        ]
        frame = pd.DataFrame(lines)
        frame["Scenario"] = once(list(frame["Scenario"]))
        causes = [_cause(findings, *pair) for pair in zip(cells["verdict"], cells["cause"], strict=True)]
        if any(causes):
            frame["Cause and evidence"] = once(causes, "As above.")
        kind = "Published figures" if published else "Reference figures, which are not published"
        note = (
            f"z is the difference in its standard errors, which count both sides' Monte Carlo error. "
            f"A cell agrees within {TOLERANCE} of them."
        )
        name = f"{'published' if published else 'reference'}-{number}"
        numbers = cells.drop(columns="is_published").assign(cause=causes)
        tables.append(Table(name, f"{kind}: {source}. Cells by verdict: {tally(cells)}.", frame, note, numbers))
    return tables


def _cause(findings: Findings, verdict: str, number: int) -> str:
    if verdict not in ("differs", "better"):
        return ""
    if number < 0:
        return "No cause is recorded." if verdict == "differs" else ""
    cause = findings.benchmarks.cause[number]
    return " ".join(f"{cause.cause} Evidence: {cause.evidence}".split())


def claim_tables(findings: Findings) -> list[Table]:
    """The verdict on each claim, and the comparisons that speak most against it."""
    lines, parts = [], []
    judged = zip(findings.study.report.claim, findings.claims, strict=True)
    for number, (claim, (verdict, failed, cells)) in enumerate(judged, 1):
        counts = cells["outcome"].value_counts().reindex(OUTCOMES, fill_value=0)
        lines.append([number, claim.text, verdict + (f" ({failed} fits failed)" if failed else ""), *counts])
        parts.append(cells.assign(claim=number))
    if not lines:
        return []
    note = (
        "The last three columns count the comparisons, one for each scenario, measure and rival or bound. "
        "One holds where its whole 95% interval bears the claim out. Contradiction allows for their number. "
        "Failed fits leave a comparison undecided."
    )
    cells = pd.concat(parts, ignore_index=True)
    frame = pd.DataFrame(lines, columns=["No.", "Claim", "Verdict", *map(str.capitalize, OUTCOMES)])
    tables = [Table("claims", "The claims.", frame, note, cells)]
    doubts = cells.assign(z=cells["margin"] / cells["mcse"])[cells["outcome"] != "holds"].dropna(subset="z")
    if len(doubts):
        worst = doubts.nsmallest(_SHOWN, "z").sort_values("claim", kind="stable")
        frame = pd.DataFrame(
            {
                "No.": worst["claim"],
                "Scenario": worst["scenario"].map(findings.label),
                "Measure": worst["metric"].map(findings.metric_label),
                "Against": worst["against"].map(findings.label),
                "Margin": worst["margin"],
                "MCSE": worst["mcse"],
                "Outcome": worst["outcome"],
            }
        )
        caption = f"Comparisons that do not bear a claim out: the {len(worst)} worst of {len(doubts)}."
        tables.append(Table("claims-exceptions", caption, frame, "A positive margin favours the claim."))
    return tables


def failure_tables(findings: Findings) -> list[Table]:
    table = findings.results.table
    failed = table[table["status"] != "ok"].drop_duplicates([*ROW, "replicate"])
    if failed.empty:
        return []
    counts = failed.groupby([*ROW, "status"], sort=False, observed=True).size().reset_index(name="replicates")
    note = "A fit that did not converge stays in the means. Any other failure has no value to put there."
    printed = counts.assign(**{key: counts[key].astype(str).map(findings.label) for key in ROW})
    numbers = counts.rename(columns=str.capitalize)
    tables = [Table("failures", "Fits that failed.", printed.rename(columns=str.capitalize), note, numbers)]
    causes = pd.DataFrame(findings.results.failures)
    if len(causes):
        first = causes.drop_duplicates(["method", "message"]).head(_SHOWN).rename(columns=str.capitalize)
        caption = "The first failure with each message, and the command that replays it."
        tables.append(Table("failure-messages", caption, first, "The CSV file has every failure.", causes))
    return tables


def precision_tables(findings: Findings) -> list[Table]:
    lines = []
    sampled = [scenario for scenario in findings.scenarios if not findings.is_repeated(scenario)]
    cells = findings.summary.reset_index().dropna(subset="sd")
    for metric, wanted in findings.study.report.precision.items():
        own = cells[(cells["metric"] == metric) & cells["scenario"].isin(sampled)]
        if len(own):
            needed = replicates_needed(own["sd"], wanted)
            counts = (f"{count:,.0f}" for count in (needed.median(), needed.max()))
            lines.append([findings.metric_label(metric), own["mcse"].max(), wanted, *counts])
    columns = ["Measure", "Largest MCSE now", "MCSE wanted", "For half the cells", "For every cell"]
    caption = "Replicates needed for a wanted Monte Carlo standard error (MCSE)."
    return [Table("replicates-needed", caption, pd.DataFrame(lines, columns=columns))] if lines else []
