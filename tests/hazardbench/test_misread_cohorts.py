"""Files that are easily misread: each gives the right cohort, or a refusal that names the way out."""

import numpy as np
import pandas as pd
import pytest

from hazardbench.cohort import CohortSpec, load_cohort
from hazardbench.errors import UserError
from small_cohorts import patients, write_pair


@pytest.fixture
def load(tmp_path):
    """A cohort from one table, or from the same as genes in rows and a clinical file."""

    def from_table(table, pair=False, columns=(), **options):
        files = write_pair(tmp_path, table) if pair else {"features": tmp_path / "one.csv"}
        if not pair:
            table.to_csv(files["features"], index=False)
        return load_cohort(CohortSpec(**files | {"time": "time", "event": "event"} | options), columns)

    return from_table


def biopsies(n=60, twice=60):
    """Some patients have a second sample, much like their first. Nothing in a sample's id names its patient."""
    first = patients(n=n, p=30).drop(columns=["age", "stage"]).rename(columns={"sample": "who"})
    table = pd.concat([first, first[:twice]], ignore_index=True)
    rng = np.random.default_rng(1)
    genes = table.filter(regex="^G")
    table[genes.columns] = (genes + rng.normal(0, 0.3, genes.shape)).round(3)
    table.insert(0, "sample", [f"S{number:03}" for number in rng.permutation(len(table))])
    return table


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("twice", [60, 4])
@pytest.mark.parametrize("name", ["Patient ID", "Spender", "numbered"])
def test_a_patients_column_is_known_by_its_repeats(load, name, twice, pair):
    table = biopsies(twice=twice)
    first = table.groupby("who")["sample"].min()
    if name == "numbered":
        table["who"] = table["who"].str[1:].astype(int)
    cohort = load(table.rename(columns={"who": name}), pair)
    assert sorted(cohort.samples) == sorted(first) and len(cohort.features) == 30


@pytest.mark.parametrize("suffixes", [("-T1", "-T2"), ("a", "b"), ("", "_rep")])
def test_the_start_of_a_samples_id_may_name_its_patient(load, suffixes):
    table = biopsies()
    table["sample"] = table.pop("who") + np.repeat(suffixes, 60)
    assert load(table, pair=True).samples == tuple(table["sample"][:60])


def test_repeats_that_nothing_names_are_refused_until_the_patient_is_named(load):
    table = biopsies().drop(columns="who")
    with pytest.raises(UserError, match=r"pairs of samples are alike.*--patient"):
        load(table)
    assert len(load(table, patient="sample").samples) == 120


def test_a_patients_samples_must_agree_on_the_outcome(load):
    table = biopsies()
    table.loc[0, "time"] += 1
    with pytest.raises(UserError, match="differ in time or event: P000"):
        load(table)


def test_tied_times_and_shared_sites_make_no_patient(load):
    table = patients(n=300, p=2)
    table["time"] = np.ceil(table["time"] / 365).clip(upper=5)
    table = table.assign(center_id=np.arange(300) // 3, label=table["time"].map("{:.0f} years".format))
    assert len(load(table, pair=True).samples) == 300
