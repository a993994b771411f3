"""What mkdocs adds to the pages: the generated references, the reports that they link to, and mathematics."""

import os
import re
import runpy
from pathlib import Path
from typing import Any

import typer.cli
import typer.main
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from pygments.formatters import HtmlFormatter

from hazardbench.cli import app

_TOOLS = Path(__file__).resolve().parent
_ROOT = _TOOLS.parents[1]
_REPORTS = ("*.md", "*/report.html", "*/*.csv", "**/*.png")
_LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[\w-]+)?\)")


def on_config(config: MkDocsConfig) -> None:
    """Set GitHub's `math` fences as MathML, which browsers show with no script and no network."""
    fence = {"name": "math", "class": "math", "format": lambda source, *_, **__: convert(source, display="block")}
    config.mdx_configs["pymdownx.superfences"] = {"custom_fences": [fence]}


def on_files(files: Files, config: MkDocsConfig) -> None:
    files.append(File.generated(config, "code.css", content=HtmlFormatter().get_style_defs(".highlight")))
    for path in {path for pattern in _REPORTS for path in (_ROOT / "reports").glob(pattern)}:
        name = path.relative_to(_ROOT).as_posix()
        files.append(File(name, str(_ROOT), config.site_dir, False, inclusion=InclusionLevel.INCLUDED))


def on_page_markdown(markdown: str, page: Page, files: Files, **_: Any) -> str:
    for mark, generate in {"<!-- study keys -->": _study_keys, "<!-- commands -->": _commands}.items():
        if mark in markdown:
            markdown = markdown.replace(mark, generate())
    return _LINK.sub(lambda link: _within_the_site(link, page.file, files), markdown)


def _study_keys() -> str:
    return runpy.run_path(str(_TOOLS / "study_keys.py"))["markdown"]()


def _commands() -> str:
    command = typer.main.get_command(app)
    text = typer.cli.get_docs_for_click(obj=command, ctx=typer.Context(command), name="hazardbench")
    return text[text.index("\n## ") :]


def _within_the_site(link: re.Match[str], page: File, files: Files) -> str:
    """Links are written for the repository, where reports/ lies beside docs/. In the site it lies within."""
    target = (Path(page.abs_src_path).parent / link["path"]).resolve()
    if not target.exists():
        return link[0]  # A strict build will name it.
    for path in (target, target / "report.html", target / "README.md"):
        name = path.relative_to(_ROOT).as_posix().removeprefix("docs/")
        if name in files.src_uris:
            relative = Path(os.path.relpath(name, Path(page.src_uri).parent)).as_posix()
            return f"[{link['text']}]({relative}{link['anchor'] or ''})"
    return link["text"]  # The site does not hold it.
