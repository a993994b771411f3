"""Slips that would give a plausible and wrong result are refused, or mended."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hazardbench.cohort import CohortSpec, load_cohort
from hazardbench.errors import UserError
from small_cohorts import patients, write_pair


def load(folder, table, columns=(), **keys):
    return load_cohort(CohortSpec(**write_pair(folder, table), **{"time": "time", "event": "event"} | keys), columns)


def test_columns_of_times_are_rescaled_together_or_not_at_all(tmp_path):
    table = patients()
    table = table.assign(died=table["time"].where(table["event"] == 1), seen=table["time"].where(table["event"] == 0))
    with pytest.raises(UserError, match="but not that of died"):
        load(tmp_path, table, time=["died", "seen"], rescale="seen=1/30")
    both = load(tmp_path, table, time=["died", "seen"], rescale=["died=1/30", "seen=1/30"])
    np.testing.assert_allclose(both.y["time"], table["time"] / 30)


def test_the_days_between_dates_can_be_rescaled(tmp_path):
    table = patients()
    first = pd.Timestamp("2001-03-14")
    table = table.assign(start=f"{first:%F}", end=(first + pd.to_timedelta(table["time"], "D")).dt.strftime("%F"))
    cohort = load(tmp_path, table, time="end", start="start", rescale="end=1/30")
    np.testing.assert_allclose(cohort.y["time"], table["time"] / 30)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"time": "OS_IND"}, "is a status and not a time"),
        ({"time": "RFS.time", "event": "OS_IND"}, "of different endpoints"),
        ({"adjust": "vital_status"}, "'vital_status' gives the outcome away"),
        ({"adjust": "flag"}, "'flag' gives the outcome away"),
        ({"patient": "nobody"}, "is empty"),
    ],
)
def test_a_wrong_column_is_refused(tmp_path, keys, message):
    table = patients()
    nearly = np.where((table["event"] == 1) ^ (table.index < 3), "DECEASED", "LIVING")
    table = table.assign(OS_IND=table["event"], flag=2 - table["event"], vital_status=nearly, nobody=np.nan)
    with pytest.raises(UserError, match=message):
        load(tmp_path, table.assign(**{"RFS.time": table["time"]}), keys.get("adjust", "").split(), **keys)


def test_disease_specific_survival_has_the_time_of_overall_survival_and_status_may_be_a_covariate(tmp_path):
    table = patients().rename(columns={"time": "OS.time", "event": "DSS", "stage": "status"})
    assert len(load(tmp_path, table, ["status"], time="OS.time", event="DSS", adjust="status").y) == 120


def test_a_probe_of_two_genes_counts_for_both_and_lost_probes_are_named(tmp_path):
    (tmp_path / "map.tsv").write_text("id\tgene\nG0\tA /// B\nG1\ta\nG2\tB\n")
    table = patients(p=4)
    cohort = load(tmp_path, table, gene_map=tmp_path / "map.tsv")
    assert cohort.features == ("A", "B", "G3") and "keep their names (1): G3" in " ".join(cohort.notes)
    np.testing.assert_allclose(cohort.X[:, :2], (table[["G1", "G2"]] + table[["G0"]].to_numpy()) / 2, rtol=1e-6)


def test_a_model_average_says_that_its_list_is_not_all_and_its_own_cohort_cannot_validate_it(run):
    cohort = "expression.tsv --outcome clinical.tsv --time time --event event"
    shown = run(f"fit {cohort} --method cox-bma --folds 0 --out model")[1]
    for text in (shown, Path("model/tables/selected.md").read_text(encoding="utf-8")):
        assert "also rest on smaller effects of" in text
    status, _, error = run(f"predict model {cohort}")
    assert status == 2 and "the patients that the model was fitted to" in error
