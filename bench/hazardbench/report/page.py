"""One self-contained HTML page of text, tables and figures, with each table and figure also as files."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import matplotlib.figure
from jinja2 import Environment
from markupsafe import Markup

from hazardbench.outputs import OutputFolder, safe_name
from hazardbench.report.alignment import Padded, joined
from hazardbench.report.formats import Table, to_latex, to_markdown
from hazardbench.report.mathematics import render, to_html
from hazardbench.report.saving import save_figures

__all__ = ["Block", "Figure", "Section", "Table", "write_page"]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    drawing: matplotlib.figure.Figure


Block = str | Table | Figure
"""A string is a paragraph of plain text."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    """Whether the reader opens it with a click: for long look-up material."""


def write_page(folder: OutputFolder, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    """Write report.html, tables/ (Markdown, CSV, LaTeX) and figures/ (PNG, PDF)."""
    sections = [section for section in sections if section.blocks]
    stems: set[str] = set()
    figures: dict[str, Figure] = {}
    with folder.transaction():
        for block in (block for section in sections for block in section.blocks):
            if isinstance(block, Table):
                _write_table(folder, _unused(f"tables/{safe_name(block.name)}", stems), block)
            elif isinstance(block, Figure):
                figures[_unused(f"figures/{safe_name(block.name)}", stems)] = block
        copies = save_figures(folder, {stem: figure.drawing for stem, figure in figures.items()})
        images = dict(zip(map(id, figures.values()), copies, strict=True))
        source = files("hazardbench.report").joinpath("page.html").read_text(encoding="utf-8")
        environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"text": to_html, "typed": render, "cell": _cell}
        template = environment.from_string(source)
        page = template.render(title=title, subtitle=subtitle, sections=sections, images=images, id=id)
        folder.write_text("report.html", page)
        folder.remove_stale("tables")
        folder.remove_stale("figures")


def _cell(cell: Padded) -> Markup:
    """A blank's text is in an attribute, so that it is neither copied nor read out."""
    return Markup(joined(cell, to_html, Markup('<span data-blank="{}"></span>').format))


def _unused(stem: str, taken: set[str]) -> str:
    """Different names can give one file name; the later ones are numbered."""
    candidate, number = stem, 1
    while candidate in taken:
        number += 1
        candidate = f"{stem}-{number}"
    taken.add(candidate)
    return candidate


def _write_table(folder: OutputFolder, stem: str, table: Table) -> None:
    folder.write_text(f"{stem}.md", to_markdown(table))
    folder.write_text(f"{stem}.tex", to_latex(table, stem.removeprefix("tables/")))
    printed = table.frame.set_axis(table.flat_header, axis="columns")
    numbers = (printed.map(_typed) if table.numbers is None else table.numbers).rename(columns=_typed)
    folder.write_csv(f"{stem}.csv", numbers)


def _typed(cell: Any) -> Any:
    return render(cell) if isinstance(cell, str) else cell
