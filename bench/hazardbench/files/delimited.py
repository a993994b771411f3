"""CSV, TSV and their kin: find the layout in the first lines, then let Arrow parse."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from hazardbench.errors import UserError
from hazardbench.files.cells import MISSING, Marks, find_marks, is_identifier
from hazardbench.files.opening import open_bytes, open_text

SEPARATORS = "\t;,| "
_HEAD_BYTES = 2**16
_COMMENT = ("#", "!")
"""GEO's series matrix has its description on lines that begin with the latter."""


def read_delimited(path: Path) -> tuple[pd.DataFrame, Marks]:
    """The table below the header, and how the file writes its numbers."""
    with open_text(path) as text:
        lines = []
        for line in text:
            lines.append(line)
            if line.strip() and not line.startswith(_COMMENT):
                break
        lines += [*islice(text, 11), *text.readlines(_HEAD_BYTES)]
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    last_line = []
    rows = []
    for row in reader:
        rows.append([cell.strip() for cell in row])
        last_line.append(reader.line_num)
    start = header_position(rows)
    body = [row for row in rows[start + 1 :] if any(row) and not row[0].startswith("!")]
    if not body:
        raise UserError(f"{path} has no rows of data.")
    names = rows[start]
    if len(body[0]) == len(names) + 1:  # R's write.table leaves the row names without a heading.
        names = ["", *names] if body[0][-1] or body[-1][-1] else [*names, ""]
    marks = find_marks([cell for row in body[:50] for cell in row[:200]], "," if separator == ";" else ".")
    # Arrow pays for each column in each block, and small blocks stay in the cache.
    block_size = int(np.clip(500 * max(map(len, lines)), 2**22, 2**30))
    types = _types(names, body, marks)
    table = _parse(path, len(names), types, separator, marks, skip_rows=last_line[start], block_size=block_size)
    if pa.binary() in table.schema.types:
        raise UnicodeError
    if (quoted := _open_quote(table, separator)) is not None:
        raise UserError(
            f"{path}, line {last_line[start] + quoted + 1}: a cell opens a quote that swallows the lines below it. "
            "Close or remove the quote."
        )
    return table.to_pandas().set_axis(names, axis="columns"), marks


def _open_quote(table: pa.Table, separator: str) -> int | None:
    """The first row with a cell that holds a line break and a row's worth of separators, as prose does not."""
    rows = []
    for position, kind in enumerate(table.schema.types):
        if kind == pa.string():
            cells = table.column(position)
            separators = compute.count_substring(cells, separator).to_numpy()
            in_prose = compute.count_substring(cells, f"{separator} ").to_numpy()
            is_broken = compute.match_substring_regex(cells, "[\r\n]").to_numpy()
            rows += np.flatnonzero(is_broken & (separators - in_prose >= max(table.num_columns - 1, 1))).tolist()
    return min(rows, default=None)


def _types(names: Sequence[str], body: Sequence[Sequence[str]], marks: Marks) -> dict[str, pa.DataType]:
    """Text for ids, and a guess of the columns of numbers: to infer those, Arrow keeps the whole file's text."""
    number = re.compile(rf"-?\d{{1,9}}([{marks.decimal}]\d+)?")
    are_counts = all(cell.isdigit() for row in body[:10] for cell in row[2:200])
    kind = pa.int64() if are_counts else pa.float64()
    types = {str(position): kind for position, cell in enumerate(body[0]) if number.fullmatch(cell)}
    return types | {str(position): pa.string() for position, name in enumerate(names) if is_identifier(name)}


def _parse(
    path: Path, width: int, types: dict[str, pa.DataType], separator: str, marks: Marks, **extent: int
) -> pa.Table:
    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f"{separator} \t\x1a") and not row.text.startswith(_COMMENT) else "skip"

    read = arrow_csv.ReadOptions(column_names=[str(position) for position in range(width)], **extent)
    read.use_threads = pa.cpu_count() > 1
    parse = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    convert = arrow_csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=marks.decimal)
    try:
        with open_bytes(path) as stream:
            return arrow_csv.read_csv(stream, read, parse, convert)
    except pa.ArrowInvalid:  # A guess was wrong, or a line is ragged. Only a single thread knows its number.
        convert.column_types = {name: kind for name, kind in types.items() if kind == pa.string()}
        read.use_threads, parse.invalid_row_handler = False, on_ragged
        with open_bytes(path) as stream:
            return arrow_csv.read_csv(stream, read, parse, convert)


def header_position(rows: Sequence[Sequence[object]]) -> int:
    """The first row about as full as the fullest: comments, titles and blank lines above it are not."""
    # The first cell does not count, since it may be blank. R's write.table leaves it out altogether.
    filled = [0 if not row or str(row[0]).startswith(_COMMENT) else sum(c != "" for c in row[1:]) for row in rows]
    most = max(filled, default=0)
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > 0.75 * most or (count > 0 and count == most - 1 == len(row) - 1):
            return position - 1 if position and _is_commented_header(rows[position - 1], row) else position
    return 0


def _is_commented_header(above: Sequence[object], row: Sequence[object]) -> bool:
    """Whether a line such as `#gene, a, b` heads the data. Below cBioPortal's # lines comes a row of words."""
    is_full = len(above) == len(row) and str(above[0]).startswith("#") and "" not in above[1:]
    is_heading = not row[0] or "gene" in str(row[0]).casefold()  # of samples that are numbered
    return is_full and not is_heading and any(re.fullmatch(r"-?[\d.,]+", str(cell)) for cell in row[1:])


def _separator(lines: Sequence[str]) -> str:
    """The separator that the most lines hold equally often outside quotes."""
    text = "".join(line for line in lines if line.strip() and not line.startswith(_COMMENT))
    unquoted = re.sub(r'"[^"]*"', "", text).split("\n")

    def regular_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        # The header, which R may write one cell short, counts too.
        return max((n + min(counts[count - 1], 1) for count, n in counts.items()), default=0)

    return max(SEPARATORS, key=regular_lines)
