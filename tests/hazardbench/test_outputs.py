import shutil
import subprocess
import sys

import pandas as pd
import pytest

from hazardbench.errors import UserError
from hazardbench.outputs import OutputFolder, read_csv, safe_name
from hazardbench.report import style
from hazardbench.report.formats import to_latex, to_markdown
from hazardbench.report.numbers import Scale
from hazardbench.report.page import Figure, Section, Table, write_page
from small_studies import room_for

NAMES = ["<script>", "=1+1", "50%_a&b", "../x", "[a]|b", r"$\frac{$ #~^", "'quoted", "τ ≤ 基因 þ", "NA"]
TABLE = Table("../x", " ".join(NAMES), pd.DataFrame({"=name": NAMES, "value": -1.5}), note=" ".join(NAMES))


def test_only_our_own_files_are_overwritten(tmp_path):
    OutputFolder(tmp_path).write_text("ours.txt", "first")
    OutputFolder(tmp_path).write_text("ours.txt", "second")
    (tmp_path / "theirs.txt").write_text("precious")
    with pytest.raises(UserError, match=r"theirs\.txt exists"):
        OutputFolder(tmp_path).write_text("theirs.txt", "")
    assert [(tmp_path / name).read_text() for name in ("ours.txt", "theirs.txt")] == ["second", "precious"]


def test_a_table_that_is_no_longer_made_goes_and_foreign_files_stay(tmp_path):
    write_page(OutputFolder(tmp_path), "", [Section("", [TABLE])])
    (tmp_path / "tables" / "mine.tex").touch()
    write_page(OutputFolder(tmp_path), "", [])
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["mine.tex"]
    (tmp_path / "tables" / "x.md").touch()
    with pytest.raises(UserError):
        write_page(OutputFolder(tmp_path), "", [Section("", [TABLE])])


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".hazardbench-files")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX limits")
def test_a_full_disk_leaves_all_the_earlier_files_whole(tmp_path):
    def write(model, blocks):
        folder = OutputFolder(tmp_path)
        with folder.transaction():
            folder.write_text("model.json", model)
            folder.remove("old.csv")
            write_page(folder, "", [Section("", blocks)])

    with style.paper_style():
        figure = Figure("curve", "", style.panels()[0])
    write("first", [TABLE, figure])
    OutputFolder(tmp_path).write_text("old.csv", "old")
    (tmp_path / "model.json").chmod(0o600)
    before = files_in(tmp_path)

    with pytest.raises(UserError, match="Cannot write into"), room_for(2000):
        OutputFolder(tmp_path).write_text("model.json", "long" * 1000)
    with pytest.raises(UserError, match="Cannot write into"), room_for(2000):
        write("second", [figure])
    assert files_in(tmp_path) == before

    write("second", [figure])
    assert set(files_in(tmp_path)) == {"model.json", "report.html", "figures/curve.png", "figures/curve.pdf"}
    assert (tmp_path / "model.json").read_text() == "second"
    assert (tmp_path / "model.json").stat().st_mode & 0o777 == 0o600


def test_only_our_own_files_are_removed(tmp_path):
    (tmp_path / "theirs.txt").write_text("precious")
    folder = OutputFolder(tmp_path)
    with folder.transaction():
        folder.claim("unwritten.txt")
        folder.write_text("ours.txt", "short-lived")
        folder.remove("ours.txt")
        folder.remove("theirs.txt")
    assert files_in(tmp_path) == {"theirs.txt": b"precious"}


def test_names_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    OutputFolder(tmp_path).write_csv("t.csv", TABLE.frame.astype({"=name": "category"}))
    assert (tmp_path / "t.csv").read_text(encoding="utf-8").splitlines()[:3:2] == ["'=name,value", "'=1+1,-1.5"]
    assert list(read_csv(tmp_path / "t.csv").iloc[:, 0]) == NAMES


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_in_the_page_and_in_file_names(tmp_path):
    with style.paper_style():
        drawing, [axes] = style.panels()
        axes.set_title(" ".join(NAMES))
    blocks = ["<script>", TABLE, TABLE, Figure("../../y", '"><script>', drawing)]
    write_page(OutputFolder(tmp_path / "out"), "<script>", [Section("<script>", blocks)])
    assert "<script" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert {path.name for path in tmp_path.glob("out/*/*")} >= {"x.md", "x-2.md", "y.png", "y.pdf"}
    assert safe_name("..") == "unnamed"
    assert r"| \<script\> |" in to_markdown(TABLE) and r"| \[a\]\|b |" in to_markdown(TABLE)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("name", ["table", "paper"])
@pytest.mark.parametrize(("copies", "preamble"), [(1, r"\twocolumn"), (15, r"\usepackage{longtable}")])
def test_latex_compiles_alone_and_inside_a_bare_paper(tmp_path, name, copies, preamble):
    frame = pd.concat([TABLE.frame] * copies).set_axis(pd.MultiIndex.from_product([["a&b"], ["=x", "_"]]), axis=1)
    (tmp_path / "table.tex").write_text(to_latex(Table("", TABLE.caption, frame, TABLE.note)), encoding="utf-8")
    body = r"\begin{document}\input{table}\input{table}\typeout{went on to table \thetable}\end{document}"
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}" + preamble + body)
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", name], cwd=tmp_path, capture_output=True, errors="replace"
    )
    assert done.returncode == 0, done.stdout
    assert "too large" not in done.stdout and r"Overfull \vbox" not in done.stdout
    assert ("went on to table 2" in done.stdout) == (name == "paper")
    assert ("(1 page," in done.stdout) == (copies == 1)


@pytest.mark.parametrize(
    ("means", "errors", "title", "text"),
    [
        ([0.6571, 0.92], [0.0214, 0.013], "m", "0.657 (0.021)"),
        ([-1144.3, -1290], [5.2, 6], "m", "\u22121144 (5)"),
        ([1.254e-3, 2.1e-2, 2e-4], [2e-4, 1e-3, 5e-5], "m", "0.00125 (0.00020)"),
        ([2.5e-6, 4e-6], [1e-7, 1e-7], "m", "2.50e\u221206 (1.00e\u221207)"),
        ([0.5], [None], "m", "0.500"),
        ([None], [None], "m", "\u2013"),
    ],
)
def test_numbers_are_rounded_to_their_errors(means, errors, title, text):
    means, errors = pd.Series(means, dtype=float), pd.Series(errors, dtype=float)
    scale = Scale.of(means, errors)
    assert (scale.title("m"), scale.with_error(means[0], errors[0])) == (title, text)
