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
from hazardbench.files.cells import MISSING, Marks, find_marks, is_identifier
from hazardbench.files.opening import open_text

SEPARATORS = "\t;,| "
_HEAD_BYTES = 2**16
_BLOCK_BYTES = 2**26  # Arrow needs a whole line in one block, and is slow on wide files with many blocks.


def read_delimited(path: Path) -> tuple[pd.DataFrame, Marks]:
    """The table below the header, and how the file writes its numbers."""
    with open_text(path) as text:
        lines = [*islice(text, 12), *text.readlines(_HEAD_BYTES)]
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    last_line = []
    rows = []
    for row in reader:
        rows.append([cell.strip() for cell in row])
        last_line.append(reader.line_num)
    start = header_position(rows)
    body = [row for row in rows[start + 1 :] if any(row)]
    if not body:
        raise UserError(f"{path} has no rows of data.")
    names = rows[start]
    if len(body[0]) == len(names) + 1:  # R's write.table leaves the row names without a heading.
        names = ["", *names] if body[0][-1] or body[-1][-1] else [*names, ""]
    marks = find_marks([cell for row in body[:50] for cell in row[:200]], "," if separator == ";" else ".")

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f"{separator} \t\x1a") and not row.text.startswith("#") else "skip"

    positions = [str(position) for position in range(len(names))]
    table = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(
            column_names=positions, skip_rows=last_line[start], block_size=_BLOCK_BYTES, use_threads=False
        ),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        arrow_csv.ConvertOptions(
            column_types={
                at: pa.string() for at, name in zip(positions, names, strict=True) if is_identifier(name)
            },
            null_values=MISSING,
            decimal_point=marks.decimal,
        ),
    )
    if pa.binary() in table.schema.types:
        raise UnicodeError
    return table.to_pandas().set_axis(names, axis="columns"), marks


def header_position(rows: Sequence[Sequence[object]]) -> int:
    """The first row about as full as the fullest: comments, titles and blank lines above it are not."""
    # The first cell does not count, since it may be blank. R's write.table leaves it out altogether.
    filled = [0 if not row or str(row[0]).startswith("#") else sum(c != "" for c in row[1:]) for row in rows]
    most = max(filled, default=0)
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > 0.75 * most or (count > 0 and count == most - 1 == len(row) - 1):
            return position
    return 0


def _separator(lines: Sequence[str]) -> str:
    """The separator that the most lines hold equally often outside quotes."""
    text = "".join(line for line in lines if line.strip() and not line.startswith("#"))
    unquoted = re.sub(r'"[^"]*"', "", text).split("\n")

    def regular_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        # The header, which R may write one cell short, counts too.
        return max((n + min(counts[count - 1], 1) for count, n in counts.items()), default=0)

    return max(SEPARATORS, key=regular_lines)
