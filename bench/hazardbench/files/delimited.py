"""CSV, TSV and their kin: find the layout in the first lines, then let Arrow parse."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hazardbench.errors import UserError
from hazardbench.files.cells import MISSING, is_identifier
from hazardbench.files.opening import open_text

SEPARATORS = "\t;,| "
_HEAD_BYTES = 2**18
_BLOCK_BYTES = 2**26  # Arrow needs a whole line in one block, and is slow on wide files with many blocks.
_DECIMAL_COMMA = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_POINT = re.compile(r"-?\d+\.\d+")


def read_delimited(path: Path) -> tuple[pd.DataFrame, str]:
    """The table below the header, and the file's decimal mark."""
    with open_text(path) as text:
        lines = [*islice(text, 12), *text.readlines(_HEAD_BYTES)]
    separator = _separator(lines)
    rows = [[cell.strip() for cell in _split(line, separator)] for line in lines]
    start = header_position(rows)
    body = [row for row in rows[start + 1 :] if any(row)]
    if not body:
        raise UserError(f"{path} has no rows of data.")
    names = rows[start]
    if len(body[0]) == len(names) + 1:  # R's write.table leaves the row names without a heading.
        names = ["", *names] if body[0][-1] or body[-1][-1] else [*names, ""]
    decimal = _decimal_mark([cell for row in body[:200] for cell in row[:200]], separator)

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f"{separator} \t\x1a") and not row.text.startswith("#") else "skip"

    positions = [str(position) for position in range(len(names))]
    table = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(
            column_names=positions, skip_rows=start + 1, block_size=_BLOCK_BYTES, use_threads=False
        ),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        arrow_csv.ConvertOptions(
            column_types={
                at: pa.string() for at, name in zip(positions, names, strict=True) if is_identifier(name)
            },
            null_values=MISSING,
            decimal_point=decimal,
        ),
    )
    if pa.binary() in table.schema.types:
        raise UnicodeError
    return table.to_pandas().set_axis(names, axis="columns"), decimal


def header_position(rows: Sequence[Sequence[object]]) -> int:
    """The first row about as full as the fullest: comments, titles and blank lines above it are not."""
    # The first cell does not count, since it may be blank. R's write.table leaves it out altogether.
    filled = [0 if not row or str(row[0]).startswith("#") else sum(c != "" for c in row[1:]) for row in rows]
    most = max(filled, default=0)
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > 0.75 * most or (count > 0 and count == most - 1 == len(row) - 1):
            return position
    return 0


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    sample = [line for line in lines if line.strip() and not line.startswith("#")][-20:]

    def regular_lines(separator: str) -> int:
        widths = Counter(len(_split(line, separator)) for line in sample if separator in line)
        # The header, which R may write one cell short, counts too.
        return max(
            (count + min(widths[width - 1], 1) for width, count in widths.items() if width > 1), default=0
        )

    return max(SEPARATORS, key=regular_lines)


def _decimal_mark(cells: Sequence[str], separator: str) -> str:
    """A comma where the cells show one. 1,234 alone shows nothing, except in R's and Excel's semicolon files."""
    commas = sum(bool(_DECIMAL_COMMA.fullmatch(cell)) for cell in cells)
    points = sum(bool(_DECIMAL_POINT.fullmatch(cell)) for cell in cells)
    return "," if commas > points or (separator == ";" and not points) else "."
