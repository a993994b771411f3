"""A table, and its text as Markdown and LaTeX."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from hazardbench.outputs import safe_name
from hazardbench.report.alignment import Padded, aligned, joined
from hazardbench.report.mathematics import OPEN, printed_length, render

_PROSE = 45
"""A column with a longer cell than this is wrapped."""
_FLOAT_LINES = 36
"""A LaTeX float cannot break, so a table with more lines than this is a longtable."""
_ROOMY_COLUMNS = 6
"""LaTeX sets a table with more columns tighter, so that it fits across a page."""
_NUMBER = re.compile(r"^[-\u2212+<*\u2020 ]*\d++(?![^\We]|e[^-\u2212+]|-)|^\u2013?$")


@dataclass(frozen=True)
class Table:
    """A frame's columns are printed and its index is not. Columns of two levels give a spanning header."""

    name: str
    caption: str
    frame: pd.DataFrame
    note: str = ""
    numbers: pd.DataFrame | None = None
    """What goes into the CSV file, where `frame` holds formatted text."""

    @property
    def header(self) -> list[str]:
        return [str(name) for name in self.frame.columns.get_level_values(-1)]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The upper header's titles and widths, if there is one."""
        if self.frame.columns.nlevels == 1:
            return []
        return [(str(title), len(list(run))) for title, run in groupby(self.frame.columns.get_level_values(0))]

    @property
    def flat_header(self) -> list[str]:
        if not self.spans:
            return self.header
        return [f"{upper}: {lower}" if upper else str(lower) for upper, lower in self.frame.columns]

    @property
    def rows(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.frame.itertuples(index=False)]

    @property
    def kinds(self) -> list[str]:
        """Whether each column holds a "number", a short "name" or "prose"."""
        return [_kind([_text(cell) for cell in column]) for _, column in self.frame.items()]

    @property
    def padded_rows(self) -> list[list[Padded]]:
        """The rows, with the blanks that line up the digits of each column of numbers."""
        columns = [
            aligned(cells) if kind == "number" and OPEN not in "".join(cells) else [[cell] for cell in cells]
            for cells, kind in zip(zip(*self.rows, strict=True), self.kinds, strict=False)
        ]
        return [list(row) for row in zip(*columns, strict=True)]


def _text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.3g}".replace("-", "\u2212") if isinstance(cell, float) else str(cell)


def _kind(cells: list[str]) -> str:
    if max(map(printed_length, cells), default=0) > _PROSE:
        return "prose"
    return "number" if all(map(_NUMBER.match, cells)) else "name"


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text, flags=re.ASCII)


def _figure_spaces(blank: str) -> str:
    """As wide as a digit, or as a point for what is narrow."""
    return "".join("\u2008" if character in " .,()[]" else "\u2007" for character in blank)


def to_markdown(table: Table) -> str:
    def escape_words(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", words)

    def escape_formula(formula: str) -> str:
        """A bar would end the cell, and an angle could open a tag."""
        for sign, command in ((r"\|", r"\Vert "), ("|", r"\vert "), ("<", r"\lt "), (">", r"\gt "), ("](", "] (")):
            formula = formula.replace(sign, command)
        return f"${formula.strip()}$"

    def escape(text: str) -> str:
        return render(_one_line(text), escape_words, escape_formula)

    rule = ["--:" if kind == "number" else ":--" for kind in table.kinds]
    rows = [[joined(cell, escape, _figure_spaces) for cell in row] for row in table.padded_rows]
    body = "\n".join(f"| {' | '.join(cells)} |" for cells in [list(map(escape, table.flat_header)), rule, *rows])
    return "\n\n".join(filter(None, [escape(table.caption), body, escape(table.note)])) + "\n"


_LATEX = {
    **{special: "\\" + special for special in "#$%&_{}"},
    **{special: f"{{{special}}}" for special in "[]*"},  # after \\ these would start an argument
    **{special: f"${special}$" for special in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "\u2212": "$-$",
    "\u2003": r"\quad{}",
    "\u2007": r"\hphantom{0}",
    "\u2013": "--",
    "\u2014": "---",
    "\u2019": "'",
    "\u2020": r"\dag{}",
    "\u2264": r"$\le$",
    "\u2265": r"$\ge$",
    "\u03bb": r"$\lambda$",
    "\u03bf": "o",
    "\u03c2": r"$\varsigma$",
}
_LATEX_OPENING = r"""% Compile this file alone, or \input it into a paper.
\ifx\documentclass\usepackage\def\tableend{}\else
\documentclass{article}\usepackage{booktabs,longtable,graphicx,amsmath,amssymb}
\usepackage[landscape,margin=1.5cm]{geometry}\pagestyle{empty}\begin{document}\def\tableend{\end{document}}\fi
\ifdefined\toprule\else\def\toprule{\hline}\def\midrule{\hline}\def\bottomrule{\hline}\def\cmidrule(#1){\cline}\fi"""
_LATEX_FITTED = r"""\ifdim\wd0>\linewidth\ifdefined\resizebox\setbox0\hbox{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\makebox[\linewidth]{\usebox0}"""
"""Too wide a table is scaled down if the paper has loaded graphicx, and otherwise stands out into both margins."""


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if "\u03b1" <= character <= "\u03c9":
        return f"$\\{unicodedata.name(character).split()[-1].lower()}$"
    # pdflatex stops at a character that it has no glyph for.
    has_glyph = character.isprintable() and character <= "\u00ff" and character not in "«»ÐðÞþ"
    return character if has_glyph else f"(U+{ord(character):04X})"


def _latex(text: str) -> str:
    return render(_one_line(text), lambda words: "".join(map(_latex_character, words)))


def _latex_blank(blank: str) -> str:
    return rf"\hphantom{{{_latex(blank).replace(' ', '~')}}}"


def to_latex(table: Table, label: str = "") -> str:
    """A float, or for a long table a longtable, which needs that package. It uses booktabs if that is loaded.

    Its label is `tab:` and the table's name, unless another name is given.
    """

    def line(cells: list[Padded]) -> str:
        return " & ".join(joined(cell, _latex, _latex_blank) for cell in cells) + r" \\"

    kinds = table.kinds
    prose_width = max(0.3, 0.9 - 0.09 * len(kinds)) / max(1, kinds.count("prose"))
    align = {"number": "r", "name": "l", "prose": rf"p{{{prose_width:.2f}\linewidth}}"}
    columns = "".join(align[kind] for kind in kinds)
    head = [r"\toprule", *_latex_spans(table.spans), line([[title] for title in table.header]), r"\midrule"]
    caption = re.sub(r"^Table \w+\. ", "", table.caption)  # LaTeX numbers it
    title = rf"\caption{{{_latex(caption)}}}\label{{tab:{label or safe_name(table.name)}}}"
    size = r"\footnotesize\setlength\tabcolsep{3pt}" if len(kinds) > _ROOMY_COLUMNS else r"\small"
    body = [line(row) for row in table.padded_rows]
    note = rf"\par\smallskip{{\centering\footnotesize {_latex(table.note)}\par}}"
    if sum(1 + max(map(len, row)) // _PROSE for row in table.rows) <= _FLOAT_LINES:
        top = [
            rf"\begin{{table}}[htbp]\centering{size}{title}\smallskip",
            rf"\setbox0\hbox{{\begin{{tabular}}{{{columns}}}",
            *head,
        ]
        bottom = [r"\bottomrule\end{tabular}}%", _LATEX_FITTED, note, r"\end{table}"]
    else:
        top = [
            r"% This table needs \usepackage{longtable}, and two runs to line up its columns.",
            rf"\begingroup{size}\setlength\LTcapwidth\linewidth\setlength\LTpost{{0pt}}",
            rf"\begin{{longtable}}{{{columns}}}",
            rf"{title}\\",
            *head,
            r"\endfirsthead\caption[]{(continued)}\\",
            *head,
            r"\endhead\bottomrule\endfoot",
        ]
        bottom = [r"\end{longtable}", note, r"\endgroup"]
    return "\n".join([_LATEX_OPENING, *top, *body, *bottom, r"\tableend", ""])


def _latex_spans(spans: list[tuple[str, int]]) -> list[str]:
    cells, rules, first = [], [], 1
    for title, width in spans:
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex(title)}}}")
        if title:
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(cells) + r" \\", "".join(rules)] if spans else []
