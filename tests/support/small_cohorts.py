"""A small simulated cohort, for the tests of users' own data."""

import io

import numpy as np
import pandas as pd

from hazardbench.analysis import FitSpec


def patients(n=120, p=12, seed=0):
    """One row a patient. G0 raises the hazard and G1 lowers it; age and stage III raise it too."""
    rng = np.random.default_rng(seed)
    genes = rng.normal(8, 1, (n, p)).round(3)
    age, stage = rng.integers(40, 80, n), rng.choice(["I", "II", "III"], n, p=[0.5, 0.25, 0.25])
    risk = genes[:, 0] - genes[:, 1] + 0.03 * (age - 60) + (stage == "III")
    time, censoring = np.ceil(rng.exponential([1000 * np.exp(-risk), np.full(n, 2000)]))
    clinical = {"time": np.minimum(time, censoring), "event": (time <= censoring) * 1, "age": age}
    table = pd.DataFrame({"sample": [f"P{row:03}" for row in range(n)], **clinical, "stage": stage})
    return table.join(pd.DataFrame(genes).add_prefix("G"))


def write_pair(folder, table, features="expression.tsv", outcome="clinical.tsv"):
    """Genes in rows, and a clinical file."""
    genes = table.set_index("sample").filter(regex=r"^G\d")
    genes.T.rename_axis("gene").to_csv(folder / features, sep="\t")
    table.drop(columns=genes.columns).to_csv(folder / outcome, sep="\t", index=False)
    return {"features": folder / features, "outcome": folder / outcome}


def spec_of(folder, table, **options):
    return FitSpec(**write_pair(folder, table), time="time", event="event", **{"folds": 3, "method": "lasso"} | options)


def scores(text):
    """What `predict` prints."""
    return pd.read_csv(io.StringIO(text), index_col="sample")
