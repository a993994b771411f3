"""Joining features with outcomes, and preparing them."""

import numpy as np
import pandas as pd
import pytest

from hazardbench.cohort import CohortSpec, Sources, load_cohort, load_matrix
from hazardbench.cohort.load import load_samples
from hazardbench.cohort.preparation import Preparation
from hazardbench.errors import UserError
from hazardbench.records import Dataset
from small_cohorts import patients, write_pair


@pytest.fixture
def load(tmp_path):
    """A cohort from files' text, in which a slash ends a line."""

    def from_text(features, outcome=None, groups=None, columns=(), **options):
        for key, text in {"features": features, "outcome": outcome, "groups": groups}.items():
            if text:
                options[key] = tmp_path / f"{key}.txt"
                options[key].write_text(text.replace("/", "\n"))
        return load_cohort(CohortSpec(**{"time": "time", "event": "event"} | options), columns)

    return from_text


def test_layout_and_row_order_change_nothing(tmp_path):
    table = patients(n=20)
    pair = write_pair(tmp_path, table.sample(frac=1, random_state=1))
    table.drop(columns="age").to_csv(tmp_path / "one.csv")  # with pandas' row numbers
    table.filter(regex="^G|sample")[::-1].to_csv(tmp_path / "columns.csv", index=False)
    for files in (pair, {"features": tmp_path / "one.csv"}, pair | {"features": tmp_path / "columns.csv"}):
        cohort = load_cohort(CohortSpec(**files, time="TIME", event="event"))
        assert cohort.samples == tuple(table["sample"])
        assert np.array_equal(cohort.X, table.filter(regex="^G"))
        assert cohort.y.tolist() == list(zip(table["event"], table["time"], strict=True))


@pytest.mark.parametrize("genes", ["a,b,gene/1,2,G/3,4,H", ",gene,chr,a,b/1,G,X,1,2/2,H,7,3,4"])
def test_the_genes_names_need_not_come_first(load, genes):
    cohort = load(genes, "id,time,event/a,1,1/b,2,0")
    assert cohort.features == ("G", "H") and cohort.X.tolist() == [[1, 3], [2, 4]]


def test_row_numbers_never_join_two_files(load):
    cohort = load(",name,G/1,a,1/2,b,2/3,c,3", ",name,time,event/1,b,20,1/2,a,10,1/3,z,5,1")
    assert cohort.y["time"].tolist() == [10, 20] and cohort.X.tolist() == [[1], [2]]


def test_numbered_patients_are_not_taken_for_entrez_ids(load):
    cohort = load("Entrez_Gene_Id,X1,X2/1,5,6/2,7,8/3,9,9/4,0,0", "id,time,event/1,10,1/2,20,0/3,30,1")
    assert cohort.features == ("1", "2", "3", "4") and cohort.X[:, 0].tolist() == [5, 6]


def test_barcodes_meet_patients_and_only_a_first_tumour_is_fitted(load):
    header = "gene,TCGA.AA.0001.11A,TCGA.AA.0001.06A,TCGA.AA.0001.01A.01R,TCGA.AA.0002.11A,TCGA.AA.0003.01B"
    clinical = "sample,time,event,site/TCGA-AA-0001-11,5,1,normal/TCGA-AA-0001-01,5,1,tumour/"
    cohort = load(header + "/G,1,2,3,4,5", clinical + "TCGA-AA-0002,6,1,x/tcga-aa-0003,7,0,y", columns=["site"])
    assert cohort.X.tolist() == [[3], [5]] and cohort.normal.tolist() == [[1], [4]]
    assert cohort.clinical["site"].tolist() == ["tumour", "y"]
    assert "Set aside further samples of a patient (1): TCGA.AA.0001.06A." in cohort.notes


@pytest.mark.parametrize(
    "codes", ["1,0", "1.0,0.0", "TRUE,FALSE", "yes,No", "Dead,alive", "1:DECEASED,0:LIVING", "1,1"]
)
def test_codings_of_events(load, codes):
    first, second = codes.split(",")
    assert load(f"time,event,G/1,{first},1/2,{second},2").y["event"].tolist() == [True, second == "1"]


def test_ambiguous_events_name_the_option_that_settles_them(load):
    with pytest.raises(UserError, match=r"values 1, 2\. .*--event-value"):
        load("time,event,G/1,1,1/2,2,2")
    assert load("time,event,G/1,1,1/2,2,2", event_value=2).y["event"].tolist() == [False, True]
    with pytest.raises(UserError, match="1 may mean censored"):
        load("time,censored,G/1,1,1/2,0,2", event="censored")


def test_unusable_outcomes_are_set_aside_and_counted(load):
    cohort = load("id,time,event,G/a,0,1,1/b,-1,1,2/c,NA,1,3/d,inf,0,4/e,5,,5/f,6,0,6/g,7,1,")
    assert cohort.samples == ("a", "f")
    assert "Set aside samples without a time or an event (3): c, d, e." in cohort.notes
    assert "Set aside samples with a negative time (1): b." in cohort.notes


def test_gdc_needs_both_its_times(load):
    gdc = "case_id,case_submitter_id,days_to_death,days_to_last_follow_up,event/"
    gdc += "u1,a,50,10,Dead/u1,a,50,10,Dead/u2,b,'--,70,Alive/u2,b,'--,70,Alive"
    both = ["days_to_death", "days_to_last_follow_up"]
    assert load("gene,a,b/G,1,2", gdc, time=both).y.tolist() == [(True, 50), (False, 70)]
    for time in (both[:1], both[1:], both[::-1]):
        with pytest.raises(UserError, match="--time days_to_death --time days_to_last_follow_up"):
            load("gene,a,b/G,1,2", gdc, time=time)


def test_outcomes_ids_and_text_are_never_features(load):
    names = "Patient ID,time,event,DFS_MONTHS,PFI.time,days_to_death,center_id,sex,batch,OS9,ID1,BID"
    cohort = load(f"{names}/1,1,1,1,1,1,1,m,1,1,1,1/2,2,0,2,2,2,2,f,2,2,2,2", drop="batch")
    assert cohort.features == ("OS9", "ID1", "BID")


def test_repeated_genes_are_averaged_and_sets_find_aliases(load):
    genes = "Hugo_Symbol,Entrez_Gene_Id,a,b/TP53,7157,1,2/MYC,4609,9,9/TP53,7157,3,NA/,1,0,0/EGFR,1956,5,6"
    files = genes, "id,time,event/a,1,1/b,2,0"
    cohort = load(*files, "S\t\t1956\ttp53\tother/Empty\t\tnone")
    assert cohort.features == ("TP53", "MYC", "EGFR") and cohort.X.tolist() == [[2, 9, 5], [2, 9, 6]]
    assert {name: list(members) for name, members in cohort.groups.items()} == {"S": [0, 2]}
    only = load(*files, "S\t\t1956\ttp53", pathway_genes_only=True)
    assert only.features == ("TP53", "EGFR") and list(only.groups["S"]) == [0, 1]
    with pytest.raises(UserError, match="Only 0 of the 1 genes"):
        load(*files, "S\t\tENSG0001")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["id,time,event,G/a,1,0,1/b,2,0,2"], "There is no event"),
        (["id,times,event,G/a,1,1,1"], "no column 'time'. Did you mean times"),
        (["id,time,time,event,G/a,1,2,1,1"], "2 columns are called 'time'"),
        (["id,time,event,G/a,1,1,1/a,2,1,2"], "differ in time or event: A"),
        (["id,time,event,G/a,1,1,1/b,2,1,2/c,3,1,oops"], "Column 'G', row 3: 'oops'"),
        (["id,time,event,G/a,1,1,1/b,2,1,-inf"], "Column 'G', row 2: the value is infinite"),
        (["id,time,event,G/a,950,1,1/b,3.409,1,2"], "3.409 among whole numbers such as 950"),
        (["id,time,event/a,1,1"], "no column of numbers"),
        (["gene,a,b/G,1,2"], "--outcome"),
        ([",G/1,5/2,6", "time,event/2,1/1,1"], "no column of sample ids"),
        (["gene,a,b/G,1,2", "id,time,event/x,1,1"], r"No sample id of features.txt \(a, b\)"),
    ],
)
def test_mistakes_are_named(load, files, message):
    with pytest.raises(UserError, match=message):
        load(*files)


def test_a_matrix_without_an_outcome(tmp_path):
    (tmp_path / "x.csv").write_text("gene,a,b,c\nG,1,NA,3\nH,4,5,6\n")
    assert load_matrix(tmp_path / "x.csv").X.tolist() == [[1, 4], [2, 5], [3, 6]]
    assert load_matrix(tmp_path / "x.csv", genes_in_rows=False).features == ("a", "b", "c")


def learned(X, steps, **fields):
    preparation = Preparation(Dataset(X, None, prepare=steps, **fields))
    preparation.fit_transform(X, None, None, None)
    return preparation


def test_steps_run_in_order_and_learn_from_training_rows_alone():
    train = np.array([[1, 15, 63], [2, np.nan, 0], [0, 255, 0.0]])
    steps = learned(train, ("expression:5", "zeros:maximum=0.5", "log"))
    assert steps.kept.tolist() == [1]
    assert steps.transform(np.array([[9, np.nan, 9], [9, 3, 9]])).tolist() == [[6], [2]]
    with pytest.raises(UserError, match="expression leaves no feature"):
        learned(train, ("expression:1000",))


def test_the_fold_change_filter_gets_the_normal_samples_columns(load):
    header = ",".join(f"TCGA-AA-000{i}-{tissue}" for tissue in ("01", "11") for i in range(4))
    rows = "low,1,1,1,1,1,1,1,1/up,400,410,390,400,50,52,48,50/a" + ",30" * 8 + "/b" + ",20" * 8
    clinical = "id,time,event/" + "/".join(f"TCGA-AA-000{i},{i + 1},1" for i in range(4))
    cohort = load(f"gene,{header}/{rows}", clinical, prepare=["expression", "fold-change"])
    assert learned(cohort.X, cohort.prepare, normal=cohort.normal).kept.tolist() == [1]


@pytest.mark.parametrize(
    ("steps", "message"),
    [(["ranks"], "Choose from"), (["screen:q=1"], "takes p_value"), (["log", "fold-change"], "before normalise, log")],
)
def test_steps_are_checked_before_any_file_is_read(steps, message):
    with pytest.raises(ValueError, match=message):
        CohortSpec(features="absent", time="t", event="e", prepare=steps)


def test_outcomes_and_row_numbers_are_known_by_name_and_copies_by_value(load):
    table = patients(p=2).sort_values("event").drop(columns=["age", "stage"])
    rng = np.random.default_rng(0)
    outcomes = ["OS (months)", "Disease Free (Months)", "time_to_relapse", "fustat", "t.rfs", "OS.time.1"]
    features = ["iNOS", "EOS", "EFS", "NO", "recurrence_score", "age_years", "OS-9"]
    table = table.assign(**{name: rng.random(120).round(3) for name in [*outcomes, *features]})
    table = table.assign(**dict.fromkeys(["X", "Unnamed: 0", "No.", "MRN"], np.arange(120)))
    table = table.assign(years=(table["time"] / 365).round(2).where(table["event"] == 1), well=1 - table["event"])
    cohort = load(table.to_csv(index=False))
    assert cohort.features == ("G0", "G1", *features) and cohort.X.shape == (120, 9)
    assert "copies of the time or the event (2): years, well" in cohort.notes[-1]


def test_rows_of_outcomes_and_read_totals_are_no_genes(load):
    genes = "gene,a,b/EFS,1,2/OS.time,1,2/__no_feature,5,6/N_unmapped,7,8"
    assert load(genes, "id,time,event/a,1,1/b,2,0").features == ("EFS",)


@pytest.mark.parametrize("name", ["alive", "Survived 5y", "CNSR"])
def test_a_column_that_may_count_the_living_needs_its_event_value(load, name):
    text = f"id,time,{name},x/a,1,1,1/b,2,0,2"
    with pytest.raises(UserError, match="--event-value"):
        load(text, event=name)
    assert load(text, event=name, event_value="0").y["event"].tolist() == [False, True]


def test_a_mistyped_event_value_is_named(load):
    with pytest.raises(UserError, match="has no relaps"):
        load("id,time,event,x/a,1,dead,1/b,2,relapse,2/c,3,well,1", event_value=["dead", "relaps"])


def test_names_join_before_each_files_own_numbering(load):
    cohort = load("id,name,x/1,P.a,10/2,P.b,20/3,P.c,30", "id,name,time,event/1,P b,2,0/2,P a,1,1/3,P d,4,1")
    assert cohort.X.tolist() == [[10], [20]] and cohort.y["time"].tolist() == [1, 2]
    files = "gene,1,2/A,10,20", "id,patient_id,time,event/1,2,2,0/2,1,1,1"
    with pytest.raises(UserError, match="Name the right one with --id"):
        load(*files)
    assert load(*files, id="patient_id").y["time"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "genes", ["#gene,a,b/A,1,2/B,3,4", "# note/#,a,b/A,1,2/B,3,4", "#arm,x,y/gene,a,b/A,1,2/B,3,4"]
)
def test_a_header_may_begin_like_a_comment(load, genes):
    assert load(genes, "id,time,event/a,1,1/b,2,0").X.tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize("step", ["log", "zeros"])
def test_a_steps_error_names_the_gene(load, step):
    cohort = load("id,time,event,A,MYC/a,1,1,1,-5/b,2,0,2,3", prepare=step)
    with pytest.raises(ValueError, match="'MYC'"):
        learned(cohort.X, cohort.prepare, features=cohort.features)


def test_sheets_with_the_same_columns_are_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name, n in {"training": 10, "validation": 12}.items():
            patients(n=n).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(UserError, match="sheets training, validation"):
        load_cohort(CohortSpec(features=tmp_path / "two.xlsx", time="time", event="event"))


def test_a_covariate_that_differs_within_a_patient_is_the_kept_samples_own(load):
    features = "gene,TCGA-AA-0001-06A,TCGA-AA-0002-01B,TCGA-AA-0003-01A/G,1,2,3"
    clinical = (
        "sample,time,event,purity,age/TCGA-AA-0001-01,5,1,0.1,60/TCGA-AA-0001-06,5,1,0.2,"
        "/TCGA-AA-0002-01A,6,1,0.3,70/TCGA-AA-0002-01B,6,1,0.4,70/TCGA-AA-0003-01,7,0,,80/TCGA-AA-0003-11,7,0,0,80"
    )
    found = load(features, clinical, columns=["purity", "age"]).clinical
    assert found["purity"].tolist() == pytest.approx([0.2, 0.4, np.nan], nan_ok=True)
    assert found["age"].tolist() == [60, 70, 80]


def test_rows_that_differ_and_could_each_be_the_samples_are_refused(load):
    clinical = "id,time,event,stage,sex/a,1,1,I,male/a,1,1,III,MALE/b,2,0,II,female/z,3,1,I,male/z,3,1,II,male"
    with pytest.raises(UserError, match=r"differ in 'stage'.*: a\. Choose .* --where"):
        load("gene,a,b/G,1,2", clinical, columns=["stage"])
    assert load("gene,a,b/G,1,2", clinical, columns=["sex"]).clinical["sex"].tolist() == ["male", "female"]
    others = load("gene,b,c/G,1,2", clinical + "/c,4,1,I,male", columns=["stage"])
    assert others.clinical["stage"].tolist() == ["II", "I"]


def test_in_one_file_a_row_keeps_its_own_covariates(load, tmp_path):
    cohort = load("id,time,event,dose,G/a,1,1,10,/a,1,1,20,2/b,2,0,30,3", columns=["dose"])
    assert cohort.X.tolist() == [[2], [3]] and cohort.clinical["dose"].tolist() == [20, 30]
    _, clinical = load_samples(Sources(features=tmp_path / "features.txt"), ["G"], ["dose"])
    assert clinical["dose"].tolist() == [10, 20, 30]
