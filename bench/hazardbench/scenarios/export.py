"""A replicate as CSV files, for use in other software."""

from pathlib import Path

import numpy as np
import pandas as pd

from hazardbench.cohort.features import as_floats
from hazardbench.outputs import OutputFolder
from hazardbench.records import Replicate


def export(replicate: Replicate, directory: Path) -> list[str]:
    """Write the files and return their names. Samples, splits and folds count from 1."""
    data, target, features = replicate.data, replicate.data.target, np.array(replicate.data.names)
    outcome = {"sample": np.arange(len(target)) + 1, "time": target.time, "event": target.event * 1, **target.options}
    if target.patient is not None:
        outcome["patient"] = target.patient
    clinical = pd.concat([pd.DataFrame(outcome), pd.DataFrame(data.covariates).reset_index(drop=True)], axis=1)
    splits = [
        pd.DataFrame({"split": number, "sample": rows + 1, "role": role, "fold": folds}).astype({"fold": "Int64"})
        for number, split in enumerate(replicate.splits, 1)
        for role, rows, folds in (("train", split.train, split.folds + 1), ("test", split.test, None))
    ]
    tables = {
        "data.csv": pd.concat([clinical, pd.DataFrame(as_floats(data.X), columns=features)], axis=1),
        "splits.csv": pd.concat(splits),
    }
    if replicate.truth is not None:
        tables["truth.csv"] = pd.DataFrame({"feature": features, "coef": replicate.truth})
    if replicate.groups:
        members = [(name, feature) for name, columns in replicate.groups.items() for feature in features[columns]]
        tables["groups.csv"] = pd.DataFrame(members, columns=["group", "feature"])
    folder = OutputFolder(directory)
    for name in tables:
        folder.claim(name)
    with folder.transaction():
        for name, table in tables.items():
            folder.write_csv(name, table)
    return list(tables)
