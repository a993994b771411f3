"""Formulas in a report's text.

A label that may hold mathematics has its formulas marked, and can then be joined to any other text. Each format
sets what is marked and escapes the rest, so a dollar sign anywhere else stays a dollar sign.
"""

import re
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from io import BytesIO

from markupsafe import Markup, escape
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from matplotlib.text import Text

from hazardbench.study.mathematics import fault_of, pieces

OPEN, _CLOSE = "\ufdd0", "\ufdd1"
"""Unicode keeps these for a program's own use."""
FORMULA = re.compile(f"{OPEN}([^{OPEN}{_CLOSE}]*){_CLOSE}")
_POINTS = 12


def marked(label: str) -> str:
    return "".join(f"{OPEN}{part}{_CLOSE}" if number % 2 else part for number, part in enumerate(pieces(label)))


def render(text: str, words: Callable[[str], str] = str, formula: Callable[[str], str] = "${}$".format) -> str:
    """By default, as it was typed. A formula is checked again, since any name could hold the marks."""
    parts = enumerate(FORMULA.split(text))
    return "".join(formula(part) if number % 2 and not fault_of(part) else words(part) for number, part in parts)


def printed_length(text: str) -> int:
    """About as many characters as it takes up."""
    return len(render(text, formula=lambda formula: re.sub(r"[{}^_]", "", re.sub(r"\\[A-Za-z]+", "x", formula))))


def to_html(text: str) -> Markup:
    return Markup(render(text, escape, _image))


@cache
def _image(formula: str) -> str:
    """A drawing, since the page runs no script."""
    drawing = BytesIO()
    with rc_context({"text.parse_math": True, "savefig.transparent": True, "svg.hashsalt": "", "svg.fonttype": "path"}):
        depth = math_to_image(f"${formula}$", drawing, FontProperties(size=_POINTS), format="svg")
    svg = re.sub(r"<metadata>.*</metadata>", "", drawing.getvalue().decode(), flags=re.DOTALL)  # It has the date.
    height = float(re.findall(r'height="([\d.]+)pt"', svg)[0])
    place = f"height: {height / _POINTS:.2f}em; vertical-align: {-depth / _POINTS:.2f}em"
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img class="formula" src="{source}" alt="{escape(formula)}" style="{place}">'


def set_formulas(figure: Figure) -> None:
    """Turn the maths parser on for the texts that have a marked formula, and for no other."""

    def for_parser(text: str) -> str:
        return render(text, lambda words: words.replace("$", r"\$")) if OPEN in text else text

    if not any(OPEN in text.get_text() for text in figure.findobj(Text)):
        return
    # Ticks take their text from the axis at each drawing. Panels may share one, so all are read before any is set.
    axes = [axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)]
    ticks = [(axis, [label.get_text() for label in axis.get_ticklabels()]) for axis in axes]
    for text in figure.findobj(Text):
        if OPEN in text.get_text():
            text.set(text=for_parser(text.get_text()), parse_math=True)
    for axis, labels in ticks:
        if OPEN in "".join(labels):
            axis.set_ticks(axis.get_ticklocs(), [for_parser(label) for label in labels])
