"""A table, and its text as Markdown and LaTeX."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import accumulate, groupby

import pandas as pd

_PROSE = 45
"""A column with a longer cell than this is wrapped."""
_PAGE_LINES = 36
_NUMBER = re.compile(r"^[-\u2212+<*\u2020 ]*\d|^\u2013?$")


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


def _text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.3g}".replace("-", "\u2212") if isinstance(cell, float) else str(cell)


def _kind(cells: list[str]) -> str:
    if max(map(len, cells), default=0) > _PROSE:
        return "prose"
    return "number" if all(map(_NUMBER.match, cells)) else "name"


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text, flags=re.ASCII)


def to_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", _one_line(text))

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(escape, cells)) + " |"

    rule = ["--:" if kind == "number" else ":--" for kind in table.kinds]
    body = "\n".join(map(line, [table.flat_header, rule, *table.rows]))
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
\documentclass{article}\usepackage{booktabs}
\usepackage[landscape,margin=1.5cm]{geometry}\pagestyle{empty}\begin{document}\def\tableend{\end{document}}\fi
\ifdefined\toprule\else\def\toprule{\hline}\def\midrule{\hline}\def\bottomrule{\hline}\def\cmidrule(#1){\cline}\fi"""


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if "\u03b1" <= character <= "\u03c9":
        return f"$\\{unicodedata.name(character).split()[-1].lower()}$"
    # pdflatex stops at a character that it has no glyph for.
    has_glyph = character.isprintable() and character <= "\u00ff" and character not in "«»ÐðÞþ"
    return character if has_glyph else f"(U+{ord(character):04X})"


def _latex(text: str) -> str:
    return "".join(map(_latex_character, _one_line(text)))


def to_latex(table: Table) -> str:
    """One float for each page that the table fills. It uses booktabs if that is loaded, and needs nothing."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    kinds = table.kinds
    prose_width = max(0.2, 0.9 - 0.09 * len(kinds)) / max(1, kinds.count("prose"))
    align = {"number": "r", "name": "l", "prose": rf"p{{{prose_width:.2f}\linewidth}}"}
    columns = "".join(align[kind] for kind in kinds)
    head = [r"\toprule", *_latex_spans(table.spans), line(table.header), r"\midrule"]
    caption = re.sub(r"^Table \w+\. ", "", table.caption)  # LaTeX numbers it
    pages: dict[int, list[str]] = {}
    heights = accumulate(1 + max(map(len, row)) // _PROSE for row in table.rows)
    for row, height in zip(table.rows, heights, strict=True):
        pages.setdefault((height - 1) // _PAGE_LINES, []).append(line(row))
    floats = [
        [
            r"\begin{table}[htbp]\centering\small",
            r"\emph{Continued}\par" if number else rf"\caption{{{_latex(caption)}}}\smallskip",
            rf"\begin{{tabular}}{{{columns}}}",
            *head,
            *body,
            r"\bottomrule\end{tabular}",
            rf"\par\smallskip{{\footnotesize {_latex(table.note)}\par}}\end{{table}}",
        ]
        for number, body in enumerate(pages.values())
    ]
    return "\n".join([_LATEX_OPENING, "\n\\clearpage\n".join(map("\n".join, floats)), r"\tableend", ""])


def _latex_spans(spans: list[tuple[str, int]]) -> list[str]:
    cells, rules, first = [], [], 1
    for title, width in spans:
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex(title)}}}")
        if title:
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(cells) + r" \\", "".join(rules)] if spans else []
