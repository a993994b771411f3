"""The report of a stored model on other cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.analysis.accuracy import accuracy_blocks, measured
from hazardbench.analysis.model import Model
from hazardbench.cohort import CohortSpec
from hazardbench.outputs import OutputFolder
from hazardbench.records import Dataset, Fit, Floats, Replicate, Split
from hazardbench.report.page import Section, write_page
from sparsehazard import Target


@dataclass(frozen=True)
class External:
    """Another cohort's outcomes, with the model's risks."""

    spec: CohortSpec
    target: Target
    clinical: pd.DataFrame
    """The columns that the model takes, as they were read."""
    risk: Floats
    times: list[float]
    """Those that the user named."""
    unit_mismatch: str
    """Why its times cannot be held against the model's survival, if they cannot."""
    notes: list[str]


def report_validation(model: Model, cohorts: Sequence[External], out: Path | str | None) -> str:
    """Write the report into `out`, and return what the terminal shows."""
    lines, sections = [], []
    for one in cohorts:
        rows = np.arange(len(one.target))
        replicate = Replicate(Dataset(one.risk[:, None], one.target), (Split(rows[:0], rows, rows[:0]),))
        found = measured(replicate, [Fit(risk=one.risk, log_hazard=True)])
        lines += [*one.notes, "", "Validated:", *(f"  {name}: {value}" for name, value in found.items())]
        if out is not None:
            blocks = accuracy_blocks(found, one.target, one.risk, ", ".join(one.spec.time), "the stored model's risk")
            sections += [Section("Accuracy", blocks), Section("Data", one.notes)]
    if out is not None:
        names = ", ".join(one.spec.features.name for one in cohorts)
        write_page(OutputFolder(out), f"{model.method} validated on {names}", sections)
    return "\n".join(lines)
