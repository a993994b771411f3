"""Files that are easily misread: each gives the right cohort, or a refusal that names the way out."""

import lzma
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from hazardbench.cohort import CohortSpec, Sources, load_cohort
from hazardbench.cohort.leaks import find_leaks
from hazardbench.cohort.load import load_samples
from hazardbench.cohort.names import match_features
from hazardbench.errors import UserError
from hazardbench.study.loading import load_study
from small_cohorts import patients, write_pair

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
X, CLINICAL = pd.read_csv(FAULTS / "x.csv"), pd.read_csv(FAULTS / "clin.csv")


@pytest.fixture
def read(tmp_path):
    """A cohort from tables, or from the fixtures' names."""

    def from_files(features="x.csv", outcome="clin.csv", columns=(), **options):
        for key, given in {"features": features, "outcome": outcome}.items():
            if isinstance(given, pd.DataFrame):
                options[key] = saved(given, tmp_path / f"{key}.csv")
            elif given:
                options[key] = FAULTS / given
        return load_cohort(CohortSpec(**{"time": "time", "event": "event"} | options), columns)

    return from_files


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def assert_is_the_cohort(cohort):
    """That of x.csv and clin.csv."""
    assert np.array_equal(cohort.X, X.iloc[:, 1:])
    assert cohort.y.tolist() == list(zip(CLINICAL["event"], CLINICAL["time"], strict=True))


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


def test_a_patients_column_may_be_in_the_features_file(read):
    table = biopsies()
    files = table.drop(columns=["time", "event"]), table[["sample", "time", "event"]]
    assert len(read(*files).samples) == len(read(*files, patient="who").samples) == 60


def test_other_endpoints_are_set_aside(read):
    table = pd.read_csv(FAULTS / "leak.csv")
    table["lt"] = np.log(table["OS.m"])
    assert read(table, None, time="OS.m", event="Death").features == ("GA", "GB")


def with_relapse(n=120):
    """G4 and G5 are the years to a relapse, which comes before most deaths, and its status."""
    rng = np.random.default_rng(2)
    relapse, end = rng.exponential(900, n), rng.uniform(100, 2500, n)
    death = np.minimum(relapse + rng.exponential(900, n), rng.exponential(5000, n))
    table = patients(n=n, p=4).assign(time=np.ceil(np.minimum(death, end)), event=(death < end) * 1)
    return table.assign(G4=(np.minimum(relapse, table["time"]) / 365).round(2), G5=(relapse < table["time"]) * 1)


@pytest.mark.parametrize("pair", [False, True])
def test_an_endpoint_under_any_name_is_refused_until_it_is_dropped_or_kept(load, pair):
    table = with_relapse().drop(columns="age")
    with pytest.raises(UserError, match=r": G4, G5\. .*--drop.*--keep"):
        load(table, pair)
    with pytest.raises(UserError, match=r": G5\. "):
        load(table, pair, drop="G4")
    assert load(table, pair, drop=["G4", "G5"]).features == ("G0", "G1", "G2", "G3")
    assert load(table, pair, drop="G4", keep="G5").features[-1] == "G5"
    for option in ("drop", "keep"):
        with pytest.raises(UserError, match=r"'G44'.*Did you mean G4"):
            load(table, pair, **{option: "G44"})


def test_a_status_alone_or_a_time_that_only_the_dead_have_is_refused(load):
    table = with_relapse()
    with pytest.raises(UserError, match=r": G5\. "):
        load(table.drop(columns="G4").assign(G5=table["G5"] | table["event"]))
    late = (table["time"] * np.random.default_rng(0).uniform(0.6, 1, 120)).where(table["event"] == 1)
    with pytest.raises(UserError, match=r": G4\. "):
        load(table.drop(columns="G5").assign(G4=late))


def test_a_validation_suspects_nothing_and_keep_overrules_a_name(load, tmp_path):
    table = with_relapse().rename(columns={"G0": "time_to_surgery"})
    assert "time_to_surgery" in load(table, drop=["G4", "G5"], keep="time_to_surgery").features
    spec = CohortSpec(features=tmp_path / "one.csv", time="time", event="event")
    assert {"G4", "time_to_surgery"} <= set(load_cohort(spec, known=["G4"]).features)


@pytest.mark.parametrize("n", [25, 120, 1500])
@pytest.mark.parametrize("censoring", ["random", "at the end", "none"])
def test_neither_strong_genes_nor_chance_are_taken_for_endpoints(n, censoring):
    rng = np.random.default_rng(n)
    for effects in ([1, 0], [1.5, 0], [1.5, -1.5]):
        width = 60_000 // n
        genes = np.c_[rng.normal(8, 1, (n, width)), rng.random((n, width)) < 0.2]
        death = rng.exponential(np.exp(-(genes[:, :2] - 8) @ effects))
        end = {"random": rng.exponential(2, n), "at the end": 1, "none": np.inf}[censoring]
        assert find_leaks(genes, np.minimum(death, end), (death <= end) * 1.0, []) == ([], [])


@pytest.mark.parametrize("formula", ["(time > 500) * 1", "(time < 500) * event", "event * (age % 4 + 1)"])
def test_a_column_that_was_computed_from_the_outcome_is_refused(load, formula):
    table = patients()
    with pytest.raises(UserError, match=r": made\. "):
        load(table.assign(made=table.eval(formula)))


def test_row_numbers_and_dates_under_any_name_and_a_small_cohorts_copies_are_set_aside(load):
    table = patients(p=2).drop(columns="age").sort_values("event")
    assert load(table.assign(lfd=np.arange(120), seen=20120301 + table.index % 28)).features == ("G0", "G1")
    assert load(table.assign(span=table["time"] / 365)[::8]).features == ("G0", "G1")


def test_a_code_that_contradicts_its_word_needs_the_event_value(read):
    with pytest.raises(UserError, match="--event-value"):
        read(outcome=CLINICAL.assign(event=CLINICAL["event"].map({1: "0:DECEASED", 0: "1:LIVING"})))


def test_the_year_of_entry_is_a_feature_though_it_fixes_the_follow_up(load):
    table = patients(n=400)
    entered = np.random.default_rng(0).uniform(2000, 2002, 400)
    end = np.ceil((2002 - entered) * 365)
    table = table.assign(
        year=entered, time=np.minimum(table["time"], end), event=table["event"] * (table["time"] < end)
    )
    assert "year" in load(table).features


def test_an_open_quote_is_refused_by_its_line(read, tmp_path):
    with pytest.raises(UserError, match="line 12: a cell opens a quote"):
        read(outcome="clin_quote.tsv")
    lines = (FAULTS / "clin_quote.tsv").read_text().splitlines()
    lines[40] += '"'
    (tmp_path / "closed.tsv").write_text("\n".join(lines))
    with pytest.raises(UserError, match="line 12"):
        read(outcome=tmp_path / "closed.tsv")
    assert_is_the_cohort(read(outcome=CLINICAL.assign(note="seen in May, June, July,\nand, later, twice, again")))


def test_normal_tissue_beside_the_tumour_needs_where(read):
    for options in ({}, {"patient": "sample"}):
        with pytest.raises(UserError, match=r"'tissue' tells.*--where tissue=Tumor"):
            read("paired.csv", **options)
    assert_is_the_cohort(read("paired.csv", where="tissue=tumor"))


@pytest.mark.parametrize("kinds", [("Met", "Prim"), (0, 1)])
def test_kinds_of_samples_in_the_clinical_table_need_where_or_patient(load, kinds):
    table = biopsies().assign(kind=np.repeat(kinds, 60))
    with pytest.raises(UserError, match=r"'kind' tells.*--where"):
        load(table, pair=True)
    for pair in (True, False):
        cohort = load(table, pair, where=f"kind={kinds[1]}")
        assert sorted(cohort.samples) == sorted(table["sample"][60:]) and "kind" not in cohort.features
    assert len(load(table, pair=True, patient="who").samples) == 60


@pytest.mark.parametrize("form", ["{id}-{kind}", "{kind}_{id}"])
def test_an_id_may_mark_normal_tissue(read, form):
    table = pd.read_csv(FAULTS / "paired.csv").merge(CLINICAL[["sample", "time", "event"]])
    kinds = table.pop("tissue").str[0]
    table["sample"] = [form.format(id=id, kind=kind) for id, kind in zip(table["sample"], kinds, strict=True)]
    assert_is_the_cohort(read(table, None))


def test_where_chooses_patients_and_a_barcodes_tissue(read):
    cohort = read(where=["stage=I", "stage=II", "event=1"])
    assert cohort.samples == tuple(CLINICAL.query("stage != 'III' and event == 1")["sample"])
    table = pd.DataFrame({"sample": ["TCGA-AA-0001-01A", "TCGA-AA-0001-06A"], "G": [1, 2]})
    clinical = pd.DataFrame({"sample": table["sample"].str[:-1], "time": 1, "event": 1, "kind": ["first", "later"]})
    assert read(table, clinical, where="kind=later").X.tolist() == [[2]]
    for where, message in [("stage", "COL=VALUE"), ("stage=V", "has no 'V'"), ("stag=I", "Did you mean stage")]:
        with pytest.raises(UserError, match=message):
            read(where=where)


def test_long_tables_are_refused(read):
    long = X.melt("sample", var_name="analyte")
    numbered = pd.concat([long] * 2).assign(analyte=np.arange(960) // 120)
    for features, outcome in [("mut.maf", "clin.csv"), (numbered, "clin.csv"), (long.merge(CLINICAL), None)]:
        with pytest.raises(UserError, match="long table"):
            read(features, outcome)


GDC = {"time": ["days_to_death", "days_to_last_follow_up"], "event": "vital_status"}


@pytest.mark.parametrize("names", ["{}", "demographic.{}", "{}.diagnoses"])
def test_gdcs_times_under_each_of_its_names(read, names):
    table = pd.read_csv(FAULTS / "gdc.csv").set_index("sample").rename(columns=names.format).reset_index()
    cohort = read(outcome=table, **GDC)
    assert len(cohort.samples) == 118
    assert "Set aside samples whose times contradict their event (2): P001, P004." in cohort.notes
    for time in GDC["time"]:
        with pytest.raises(UserError, match="Name both"):
            read(outcome=table, time=time, event="vital_status")


def test_times_kept_apart_are_known_by_who_has_them(read):
    table = pd.read_csv(FAULTS / "gdc.csv").set_axis(["sample", "event", "tod", "seen"], axis="columns")
    assert len(read(outcome=table, time=["tod", "seen"]).samples) == 118
    with pytest.raises(UserError, match="28 of the 30 rows that are censored have no time"):
        read(outcome=table, time="tod")
    with pytest.raises(UserError, match="'tod' holds the events' times"):
        read(outcome=table, time=["seen", "tod"])


def dated(form):
    table = pd.read_excel(FAULTS / "dates.xlsx")
    for name in ("diagnosis_date", "last_contact"):
        days = (table[name] - pd.Timestamp("1899-12-30")).dt.days
        table[name] = table[name].dt.strftime(form) if form else days
    return table


@pytest.mark.parametrize("form", ["dates_int.csv", "dates.xlsx", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", ""])
def test_dates_need_their_start(read, form):
    options = {"outcome": form if "dates" in form else dated(form), "time": "last_contact", "event": "status"}
    with pytest.raises(UserError, match=r"holds dates.*--start"):
        read(**options)
    assert_is_the_cohort(read(**options, start="diagnosis_date"))


def test_entry_counts_from_the_start_and_unclear_dates_are_refused(read):
    table = pd.DataFrame({"sample": ["P001"], "start": "2020-01-01", "seen": "2020-01-11", "time": "2020-03-01"})
    cohort = read(outcome=table.assign(event=1), columns=["seen"], start="start", entry="seen")
    assert cohort.y["time"].tolist() == [60] and cohort.clinical["seen"].tolist() == [10]
    for time, message in [("01/03/2020", "day or the month"), ("45/03/2020", "not a clear date"), (5, "all or none")]:
        with pytest.raises(UserError, match=message):
            read(outcome=table.assign(event=1, start="02/01/2019", time=time), start="start")


def test_genes_that_excel_made_dates_are_kept_apart(read):
    cohort = read("excel.csv")
    assert_is_the_cohort(cohort)
    assert cohort.features[:2] == ("1-Mar#1", "1-Mar#2") and "damaged" in cohort.notes[1]


@pytest.mark.parametrize("n", [60, 120])
def test_ids_that_repeat_across_families_are_joined_by_both(read, tmp_path, n):
    ids = pd.DataFrame({"FID": np.repeat(["north", "south"], 60), "IID": [f"{row % 60:02}" for row in range(120)]})
    counts = np.random.default_rng(0).integers(3, size=(120, 40), dtype=np.int8)
    to_bed(tmp_path / "g.bed", counts[-n:], {"fid": ids["FID"][-n:], "iid": ids["IID"][-n:]})
    saved(ids.join(pd.DataFrame(counts).add_prefix("rs"))[-n:], tmp_path / "g.raw")
    for name in ("g.bed", "g.raw"):
        cohort = read(tmp_path / name, ids.join(CLINICAL[["time", "event"]])[::-1])
        assert np.array_equal(cohort.X, counts[-n:]) and np.array_equal(cohort.y["time"], CLINICAL["time"][-n:])


def test_the_gene_ids_is_a_feature_and_targets_normal_samples_are_no_patients(read):
    assert read(X.rename(columns={"GA": "IDS", "GB": "rna_IDS"})).features[:2] == ("IDS", "rna_IDS")
    samples = ["TARGET-20-PABCDE-14A-01R", "TARGET-20-PABCDE-09A-01R", "TARGET-20-PZZZZZ-14A-01R"]
    table = pd.DataFrame({"sample": samples, "time": 5, "event": 1, "G": [1, 2, 3]})
    assert read(table, None).X.tolist() == [[2]]


def test_a_file_lies_as_its_known_genes_or_the_layout_say(read):
    path = FAULTS / "noise_rtable.tsv"
    with pytest.raises(UserError, match="--layout"):
        load_samples(Sources(features=path), [])
    for sources, known in [(Sources(features=path, layout="genes-in-rows"), []), (Sources(features=path), ["GB"])]:
        assert load_samples(sources, known)[0].samples[:2] == ("P001", "P002")
    assert load_samples(Sources(features=FAULTS / "x.csv"), [])[0].samples[0] == "P001"
    square = pd.DataFrame({"": ["P001", "P002"], "P001": [1, 2], "P002": [3, 4]})
    assert read(square, layout="genes-in-columns").X.tolist() == [[1, 3], [2, 4]]
    assert read(square, layout="genes-in-rows").X.tolist() == [[1, 2], [3, 4]]


def test_codes_that_begin_with_a_digit_are_text(read):
    assert read("edition.tsv", None, time="OS_MONTHS", event="OS_STATUS").features == ("AGE",)
    assert_is_the_cohort(read(X.assign(cluster=["1", "2", "3", "4ER+", "4ER-", "10"] * 20)))
    with pytest.raises(UserError, match="is not a plain number"):
        read(X.assign(age=CLINICAL["age"].astype(str) + " y"))


def test_samples_are_joined_by_the_patients_id(read, tmp_path):
    assert read("studyid.tsv", None).samples == tuple(X["sample"])
    assert_is_the_cohort(read(outcome="studyid.tsv"))
    samples = X.assign(sample=X["sample"] + "-T01-IM3")
    for features in (samples, samples.set_index("sample").T.reset_index(names="Hugo_Symbol")):
        assert_is_the_cohort(read(features, "studyid.tsv"))
        sources = Sources(features=tmp_path / "features.csv", outcome=FAULTS / "studyid.tsv")
        assert load_samples(sources, ["GA"], ["age"])[1]["age"].tolist() == CLINICAL["age"].tolist()


def test_a_sheet_is_named(read, tmp_path):
    with pytest.raises(UserError, match="--sheet"):
        read(outcome="two_sheets.xlsx")
    with pytest.raises(UserError, match=r"no sheet 'Some'. It has All, Sheet1"):
        read(outcome="two_sheets.xlsx", sheet="Some")
    assert_is_the_cohort(read(outcome="two_sheets.xlsx", sheet="All"))
    assert len(read(outcome="two_sheets.xlsx", sheet="Sheet1").samples) == 20
    path = tmp_path / "both.xlsx"
    with pd.ExcelWriter(path) as book:
        X.to_excel(book, sheet_name="genes", index=False)
        CLINICAL.to_excel(book, sheet_name="patients", index=False)
    assert_is_the_cohort(read(path, path, sheet=["genes", "patients"]))


def test_further_formats_are_read_or_refused_by_name(read, tmp_path):
    assert_is_the_cohort(read("GSE0_series_matrix.txt", "clin_gsm.csv"))
    assert_is_the_cohort(read(outcome="clin.dta"))
    (tmp_path / "x.csv.xz").write_bytes(lzma.compress((FAULTS / "x.csv").read_bytes()))
    with ZipFile(tmp_path / "clin.csv.zip", "w") as archive:
        archive.write(FAULTS / "clin.csv", "clin.csv")
    assert_is_the_cohort(read(tmp_path / "x.csv.xz", tmp_path / "clin.csv.zip"))
    for name in ("x.rds", "x.rda", "x.RData"):
        (tmp_path / name).write_bytes(b"\x1f\x8b")
        with pytest.raises(UserError, match="R's own format"):
            read(tmp_path / name)


def test_a_column_of_placeholders_alone_is_missing(read):
    assert_is_the_cohort(read(outcome=CLINICAL.assign(unused="[Not Available]", empty="'--", other_id="--")))


@pytest.mark.parametrize(
    ("wanted", "present", "positions"),
    [
        ("HLA-A 1-Mar A|B tp53", "TP53 A.B X1.Mar HLA.A", [3, 2, 1, 0]),
        ("HLA.A HLA-A", "HLA-A", [-1, 0]),
        ("ENSG00000000001.5 ENSG00000000002", "ENSG00000000002.7 ENSG00000000001.7", [1, 0]),
        ("ENSG00000000001.5", "ENSG00000000001.6 ENSG00000000001.7", [-1]),
        ("GA GB///GB2", "GB2 GA///GA2", [1, 0]),
        ("GA GA2", "GA///GA2", [-1, -1]),
        ("GA///GA2", "GA GA2", [-1]),
        ("CD4+ AC0001.1 rs1_A", "CD4- AC0001.2 rs1_G", [-1, -1, -1]),
        ("CD4+ CD4-", "CD4.", [-1, -1]),
    ],
)
def test_features_are_found_under_other_names_but_never_in_doubt(wanted, present, positions):
    assert match_features(wanted.split(), present.split()).tolist() == positions


def members(cohort):
    return {name: [cohort.features[j] for j in positions] for name, positions in cohort.blocks.items()}


def test_blocks_by_prefix(read, tmp_path):
    table = X.set_axis(["sample", "rna_A", "cnv_A", "purity", "rna_ENSG00000000001.5"], axis="columns")
    (tmp_path / "sets.gmt").write_text("S\t\tA\nT\t\tENSG00000000001")
    cohort = read(table, blocks="rna_,cnv_", groups=tmp_path / "sets.gmt")
    assert members(cohort) == {"rna_": ["rna_A", "rna_ENSG00000000001.5"], "cnv_": ["cnv_A"], "other": ["purity"]}
    assert {name: list(positions) for name, positions in cohort.groups.items()} == {"S": [0, 1], "T": [3]}
    assert read(table).blocks is None
    with pytest.raises(UserError, match="'mut_' is no file, and no feature's name begins so"):
        read(table, blocks=["rna_", "mut_"])


def test_blocks_as_files_are_joined_by_patient(read, tmp_path):
    copies = X[["sample", "GA", "GB"]].set_axis(["sample", "GA", "MYC"], axis="columns").set_index("sample") + 1
    path = saved(copies[:9:-1].add_suffix("-DNA", axis="index").T.reset_index(names="gene"), tmp_path / "cnv.csv")
    cohort = read(blocks=path)
    assert members(cohort) == {"x": ["GA@1", "GB", "GC", "GD"], "cnv": ["GA@2", "MYC"]}
    assert cohort.samples == tuple(X["sample"][10:]) and np.allclose(cohort.X[:, 4:], cohort.X[:, :2] + 1)

    later = saved(copies[["MYC"]][::-1].reset_index(), tmp_path / "later.csv")
    matrix, _ = load_samples(Sources(features=FAULTS / "x.csv", blocks=later), cohort.features)
    assert matrix.features == ("GA@1", "GB", "GC", "GD", "MYC") and np.allclose(matrix.X[:, 4], X["GB"] + 1)
    with pytest.raises(UserError, match="several rows for a patient"):
        read(blocks=FAULTS / "paired.csv")


def test_a_studys_block_files_start_from_its_folder(tmp_path):
    data = 'features = "x.csv", time = "t", event = "e", blocks = ["rna_", "cnv.tsv.gz"]'
    (tmp_path / "study.toml").write_text(f'[[scenario]]\nname = "a"\ndata = {{ {data} }}\n[[method]]\nuse = "lasso"')
    assert load_study(tmp_path / "study.toml").scenarios[0].data.blocks == ["rna_", tmp_path / "cnv.tsv.gz"]
