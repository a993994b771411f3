"""The study's design in tables: data generation, methods and performance measures."""

from typing import Any

import numpy as np
import pandas as pd

from hazardbench.learners import describe
from hazardbench.report.factors import words
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.formats import Table
from hazardbench.study import Validation
from hazardbench.study.report_spec import DesignTable, EffectsTable

ESTIMANDS = (
    "The estimands are the set of variables with an effect, their log hazard ratios, and the risks of rows "
    "that no fit has seen; a real cohort has only the last. All methods meet the same data and folds."
)
_TITLES = {"n": "n", "p": "p", "n_test": "Test rows"}


def design_table(findings: Findings, view: DesignTable) -> Table:
    """One line for each scenario of the study file. What all have in common goes into the note."""
    families: dict[str, list[str]] = {}
    for name in findings.chosen(view):
        families.setdefault(findings.scenarios[name].family or name, []).append(name)
    frame = pd.DataFrame([_settings(findings, names) for names in families.values()]).fillna("")
    common = [key for key in frame if len(frame) > 1 and frame[key].nunique() == 1]
    note = " ".join(f"{key}: {frame[key].iloc[0].removesuffix('.')}." for key in common)
    frame.insert(0, "Scenario", [findings.label(name) for name in families])
    caption = view.caption or "How the data are made."
    return Table(view.name, caption, frame.drop(columns=common), note and f"In all scenarios. {note}")


def _settings(findings: Findings, names: list[str]) -> dict[str, str]:
    family = [findings.scenarios[name] for name in names]
    first = family[0]
    said = first.model_dump(exclude={"name", "family", "varied", "replicates", "share_draws"}, exclude_unset=True)
    if cohorts := list(dict.fromkeys(one.cohort for one in family if isinstance(one, Validation) and one.cohort)):
        data = {key: value for key, value in said.pop("data").items() if key not in ("features", "outcome")}
        said = {"cohorts": ", ".join(cohorts), "data": data} | {
            k: v for k, v in said.items() if k not in ("cohort", "train")
        }
    varied = {key: list(dict.fromkeys(words(one.varied[key]) for one in family)) for key in first.varied}
    said |= {key: values for key, values in varied.items() if "." not in key}
    for key in (key for key, values in varied.items() if "." in key and len(values) > 1):
        _call_varied(said, key.split("."))
    if varied:
        said["varied"] = "; ".join(f"{findings.wording.key(key)} {words(values)}" for key, values in varied.items())
    said |= {"stratified folds": said.pop("stratify")} if "stratify" in said else {}
    said["replicates"] = findings.study.replicates_of(first)
    if "censoring" in findings.values:
        reached = findings.values["censoring"][findings.values.index.isin(names, "scenario")]
        means = reached.groupby("scenario").mean().dropna()
        said["censoring reached"] = " to ".join(dict.fromkeys(f"{x:.1%}" for x in means.agg(["min", "max"])))
    keys = dict.fromkeys([*(key for key in _TITLES if key in said), *said])
    return {_TITLES.get(key, key.replace("_", " ").capitalize()): words(said[key]) for key in keys}


def _call_varied(table: Any, path: list[str]) -> None:
    """The first scenario's value would pass for that of all."""
    key: Any = int(path[0]) - 1 if isinstance(table, list) else path[0]
    if isinstance(table, list) or (isinstance(table, dict) and key in table):
        if path[1:]:
            _call_varied(table[key], path[1:])
        else:
            table[key] = "varied"


def effects_table(findings: Findings, view: EffectsTable) -> Table:
    lines = []
    for name in findings.chosen(view):
        first = findings.first_replicate(name)
        if first.truth is None:
            continue
        columns = np.flatnonzero(findings.truth(name, 1).support)
        groups = {group: own for group, own in (first.groups or {}).items() if np.isin(own, columns).any()}
        lines.append(
            {
                "Scenario": findings.label(name),
                "Variables": ", ".join(np.take(first.data.names, columns)),
                "Log hazard ratios": ", ".join(f"{x:.3g}" for x in first.truth[columns]).replace("-", "\u2212"),
                "Groups (size)": ", ".join(f"{group} ({len(own)})" for group, own in groups.items()),
            }
        )
    if not lines:
        raise NothingToShow("a real cohort has no true effects")
    return Table(view.name, view.caption or "The true effects of the first replicate.", pd.DataFrame(lines))


def methods_table(findings: Findings) -> Table:
    has_cohort = any(isinstance(one, Validation) for one in findings.study.scenarios)
    lines = [
        {
            "Method": findings.label(method.name),
            "What it is": method.description or describe(method).summary or method.use,
            "Parameters": words(method.params),
            "Scenarios": words(
                method.scenarios or ("simulations" if describe(method).needs_truth and has_cohort else "all")
            ),
        }
        for method in findings.study.methods
    ]
    return Table("methods", "The methods. Parameters that are not given have their defaults.", pd.DataFrame(lines))


def measures_table(findings: Findings) -> Table:
    known = {name: findings.metric(name) for name in findings.metrics}
    lines = [(findings.metric_label(name), name, m.meaning, m.direction or "") for name, m in known.items()]
    frame = pd.DataFrame(lines, columns=["Measure", "Name", "Meaning", "Better"])
    return Table("measures", "The performance measures.", frame)
