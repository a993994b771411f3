"""Runs the tutorials as they are printed. `python docs/tools/tutorials.py` renews their output, tables and figures.

A page says all that there is to do:

- A block of Python or TOML that starts with `# NAME` is added to the file of that name.
- A block of `sh` is run, and the next block of `text` shows what it printed.
- The lines between `<!-- FILE.md -->` and `<!-- end -->` are those of that file.
- An image whose title names a file is a small copy of that file.
"""

import io
import re
import runpy
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from PIL import Image

from hazardbench.cli import main

TUTORIALS = Path(__file__).resolve().parents[1] / "tutorials"
_PARTS = re.compile(
    r"```(?P<language>\w+)\n(?P<code>.*?)```"
    r"|<!-- (?P<table>\S+\.md) -->\n.*?<!-- end -->"
    r'|\]\((?P<copy>\S+\.png) "(?P<figure>\S+)"\)',
    re.DOTALL,
)
_FIGURE_PIXELS, _FIGURE_COLOURS = (1000, 640), 256


def follow(page: Path, pictures: Path, run_options: Sequence[str] = ()) -> str:
    """Do what a page says in the working directory, and return its text with today's results.

    Its figures go into the folder `pictures`, and `run_options` are added to each `hazardbench run`.
    """
    printed = ""

    def renewed(part: re.Match[str]) -> str:
        nonlocal printed
        if part["table"]:
            return f"<!-- {part['table']} -->\n\n{Path(part['table']).read_text(encoding='utf-8')}\n<!-- end -->"
        if part["language"] == "text":
            return f"```text\n{printed}```"
        if part["figure"]:
            _copy_small(Path(part["figure"]), pictures / Path(part["copy"]).name)
        elif part["language"] == "sh":
            printed = "".join(_run(line, run_options) for line in part["code"].splitlines())
        else:
            name = part["code"].splitlines()[0].removeprefix("# ").partition(",")[0]
            with Path(name).open("a", encoding="utf-8") as file:
                file.write(part["code"])
        return part[0]

    return _PARTS.sub(renewed, page.read_text(encoding="utf-8"))


def _run(line: str, run_options: Sequence[str]) -> str:
    """A command's standard output or, where that goes into a file, its standard error."""
    command, _, file = line.partition(" > ")
    program, *arguments = shlex.split(command)
    output, errors = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"), io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            if program == "python":
                runpy.run_path(*arguments)
            else:
                main([*arguments, *(run_options if arguments[0] == "run" else ())])
    except SystemExit as ended:
        if ended.code:
            raise RuntimeError(f"{line} ended with status {ended.code}: {errors.getvalue()}") from None
    output.seek(0)
    text = output.read()
    if file:
        Path(file).write_text(text, encoding="utf-8")
        text = errors.getvalue()
    return "".join(f"{row.rstrip()}\n" for row in text.splitlines())


def _copy_small(figure: Path, copy: Path) -> None:
    with Image.open(figure) as image:
        small = image.convert("RGB")
    small.thumbnail(_FIGURE_PIXELS)
    small.quantize(_FIGURE_COLOURS, Image.Quantize.MAXCOVERAGE).save(copy, optimize=True)


if __name__ == "__main__":
    for tutorial in [Path(name).resolve() for name in sys.argv[1:]] or sorted(TUTORIALS.glob("*.md")):
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            tutorial.write_text(follow(tutorial, TUTORIALS / "figures"), encoding="utf-8")
