"""Digits that line up, and mathematics in labels."""

import pandas as pd
import pytest

from hazardbench.errors import UserError
from hazardbench.report.alignment import aligned, joined
from hazardbench.report.formats import Table, to_latex
from hazardbench.report.mathematics import marked, to_html
from hazardbench.report.style import wrap
from small_studies import SCENARIO, methods, write_study


@pytest.mark.parametrize(
    "lines",
    [
        ["  0.5   (0.1)        ", "112.5  (10.2) [n = 3]", "  7.12"],
        ["-0.10 (-0.20, 0.01)", " 0.30  (0.10, 0.52)"],
        ["12.5  ", " 0.125", " 3    ", " \u2013    "],
        [" 3 of  9", "12 of 22"],
    ],
)
def test_decimal_points_line_up(lines):
    cells = aligned([" ".join(line.split()) for line in lines])
    printed = [joined(cell, str, lambda blank: " " * len(blank)) for cell in cells]
    width = max(map(len, printed))
    assert [line.rjust(width).rstrip() for line in printed] == [line.rstrip() for line in lines]


def test_latex_leaves_the_room_of_a_sign_and_names_are_no_numbers():
    frame = pd.DataFrame({"a": ["3a: wide", "12b: narrow"], "b": ["1.0 (\u22120.5, 2.5)", "1.0 (0.5, 1.5)"]})
    table = Table("My table", "", frame)
    assert table.kinds == ["name", "number"]
    assert r"1.0 \hphantom{$-$}(0.5, 1.5)" in to_latex(table) and r"\label{tab:my-table}" in to_latex(table)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("$x", "is not closed"),
        (r"$\tua$", r"Unknown symbol: \\tua"),
        (r"$\frac{1$", "cannot set"),
        (r"$\input{other}$", "Unknown symbol"),
        (r"$\text{\input other}$", "cannot stand in a formula"),
        ("$5%$", "% cannot stand"),
        ("$\u03c4$", "write symbols as commands"),
    ],
)
def test_bad_mathematics_is_refused_with_the_study_and_is_text_unless_asked_for(tmp_path, label, message):
    study = SCENARIO + methods("lasso") + f"[report]\nlabels = {{ lasso = '{label}' }}\n"
    assert write_study(tmp_path, study).report.labels == {"lasso": label}
    with pytest.raises(UserError, match=f"the label of 'lasso': .*{message}"):
        write_study(tmp_path, study + "math = true")


def test_a_name_that_holds_the_marks_gets_no_command_through():
    forged = "\ufdd0\\input{other}<b>\ufdd1"
    assert r"\input{" not in to_latex(Table("", forged, pd.DataFrame({"a": [forged]})))
    assert "<b>" not in to_html(forged)
    assert to_html(marked("<b> $a<b$")).startswith('&lt;b&gt; <img class="formula" src="data:image/svg+xml')


def test_a_formula_is_never_wrapped():
    formula = marked(r"$\alpha + \beta + \gamma$")
    assert wrap(f"a long name of {formula}", 8) == f"a long\nname of\n{formula}"


def test_the_main_figure_must_be_one_of_the_studys(tmp_path):
    with pytest.raises(UserError, match="main_figure: unknown figure 'power'"):
        write_study(tmp_path, SCENARIO + methods("lasso") + '[report]\nmain_figure = "power"')
