"""Tables as people, R and spreadsheets save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from hazardbench.errors import UserError
from hazardbench.files import read_bed, read_gene_sets, read_table
from hazardbench.files.cells import numbers

CLEAN = "id,time,stage,TP53\n007,1336,Stage I,-1.5\n008,20,Stage II,\n009,365,,1961.25\n"
EXPECTED = [["007", 1336, "Stage I", -1.5], ["008", 20, "Stage II", None], ["009", 365, None, 1961.25]]
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "a title": "Cohort A; exported in May,,,\n\n" + CLEAN,
    "cBioPortal's comments": "#Id,Time,Stage,Gene\n#STRING,NUMBER,STRING,NUMBER\n" + CLEAN,
    "empty rows": CLEAN.replace("008", ",,,\n\n  \n008") + "\n\n",
    "a total": CLEAN + "Total,1721,,1959.75\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , ").replace("Stage I ", "Stage\N{NO-BREAK SPACE}I"),
    "placeholders": CLEAN.replace("II,", "II,'--").replace(",,", ",[Not Available],"),
    "grouped thousands": CLEAN.replace("1336", '"1,336"').replace("1961.25", '"1,961.25"'),
    "a true minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "write.table": '"time" "stage" "TP53"\n"007" 1336 "Stage I" -1.5\n"008" 20 "Stage II" NA\n"009" 365 NA 1961.25',
}


def cells(table):
    assert list(table.columns[1:]) == ["time", "stage", "TP53"]
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(tmp_path, spelling):
    assert cells(read_table(saved(tmp_path, SPELLINGS[spelling]))) == EXPECTED


def test_compressed_excel_and_parquet_files(tmp_path):
    table = pd.DataFrame(EXPECTED, columns=["id", "time", "stage", "TP53"])
    table.set_index("id").to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"A cover page": []}).to_excel(book, sheet_name="Cover")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    saved(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz")
    for name in ("a.parquet", "a.xlsx", "a.csv.gz"):
        assert cells(read_table(tmp_path / name)) == EXPECTED


def test_a_line_break_in_a_quoted_cell(tmp_path):
    table = read_table(saved(tmp_path, CLEAN.replace("Stage I,", '"Stage\nI",')))
    assert table["stage"][1] == "Stage\nI" and list(table["time"]) == [1336, 20, 365]


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("id\ttime\na\t20\nb\t1,336\n", "1,336"),
        ("id;time\na;20\nb;1.336\n", "1.336"),
        ("id,time\na,2.5\nb,3 d\n", "3 d"),
    ],
)
def test_a_number_that_is_ambiguous_or_mistyped_is_named(tmp_path, text, culprit):
    with pytest.raises(UserError, match=f"Column 'time', row 2: '{culprit}'"):
        numbers(read_table(saved(tmp_path, text))["time"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "id,time\n", "no rows"),
        ("a.csv", CLEAN + "010,5\n", "Row #5: Expected 4 columns, got 2"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.csv", (CLEAN + "1,2,a,3\n" * 20_000 + "1,2,é,3\n").encode("cp1252"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:30], "cannot be read"),
        ("a.xlsx", CLEAN, "cannot be read"),
        ("a.xls", CLEAN, r"Save it as \.xlsx"),
        ("a.parquet", CLEAN, "cannot be read"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read_table(saved(tmp_path, content, name))


def test_an_absent_or_oversized_file_is_refused_unread(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="There is no file"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr("hazardbench.files.tables.GIB", 10)
    with pytest.raises(UserError, match="the limit"):
        read_table(saved(tmp_path, CLEAN))


def test_bed_and_raw_files_name_variants_alike(tmp_path):
    counts = np.array([[0, 1, 2], [2, -127, 2]], dtype=np.int8)
    properties = {"iid": ["a", "b"], "sid": ["rs1", ".", "rs1"], "allele_1": list("AGA")}
    to_bed(tmp_path / "g.bed", counts, properties | {"chromosome": ["7"] * 3, "bp_position": [1, 2, 3]})
    bed = read_bed(tmp_path / "g.bed")
    assert (bed.samples, bed.features) == (("a", "b"), ("rs1_A", "7:2_G"))
    assert bed.X.dtype == np.int8 and np.array_equal(bed.X, counts[:, :2])
    raw = "FID IID PAT MAT SEX PHENOTYPE rs1_A 7:2_G\nf a 0 0 1 -9 0 1\nf b 0 0 2 -9 2 NA\n"
    assert list(read_table(saved(tmp_path, raw, "g.raw"))) == ["FID", "IID", *bed.features]

    (tmp_path / "g.bim").unlink()
    with pytest.raises(UserError, match=r"g\.bim"):
        read_bed(tmp_path / "g.bed")


def test_gene_sets(tmp_path):
    text = "A\t\tTP53\tEGFR\t\t\r\n\nB\turl\tMYC\nA\t\tKRAS\n"
    assert read_gene_sets(saved(tmp_path, text, "a.gmt")) == {"A": ["TP53", "EGFR", "KRAS"], "B": ["MYC"]}
    with pytest.raises(UserError, match="no gene set"):
        read_gene_sets(saved(tmp_path, "A,,TP53\n", "a.gmt"))


def test_survset_by_name(tmp_path):
    pytest.importorskip("SurvSet", reason="the datasets extra is not installed")
    assert read_table(tmp_path / "survset:veteran")["event"].sum() == 128
    with pytest.raises(UserError, match="DBCD"):
        read_table(tmp_path / "survset:dbcd")


def test_a_long_file_may_differ_from_its_first_rows(tmp_path):
    rows = 60_000  # several of Arrow's blocks, which end inside a quoted cell
    note = "a" * 20 + "\n" * 3 + "b" * 150
    (tmp_path / "notes.csv").write_text("x,note\n" + f'1,"{note}"\n' * rows)
    table = read_table(tmp_path / "notes.csv")
    assert len(table) == rows and table["note"].eq(note).all()
    (tmp_path / "late.csv").write_text("x,y,z\n" + "1,2,3\n" * rows + "1,[Not Available],3.5\n")
    assert read_table(tmp_path / "late.csv").sum().tolist() == [rows + 1, 2 * rows, 3 * rows + 3.5]
