"""What happens to a study file's tables before they are validated: `--set` and `vary`."""

import copy
import itertools
import json
import math
import tomllib
from pathlib import Path
from typing import Any

from hazardbench.errors import UserError
from hazardbench.keys import flatten
from hazardbench.study.spec import Study

Table = dict[str, Any]

MAX_ENTRIES = 10_000


def name_entries(raw: Table) -> None:
    """Give each scenario and method its default name."""
    for noun in ("scenario", "method"):
        entries = raw.get(noun)
        if not (entries and isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise UserError(f"a study needs at least one [[{noun}]] table, in double brackets")
        for number, entry in enumerate(entries, 1):
            entry.setdefault("name", str(entry.get("use", f"{noun}{number}")).rpartition(":")[2])


def apply_setting(raw: Table, setting: str) -> None:
    """Apply `KEY=VALUE` to the study, to the entry whose name KEY starts with, or else to every scenario."""
    key, _, text = (part.strip() for part in setting.partition("="))
    if not (key and text):
        raise UserError(f"--set takes KEY=VALUE, not {setting!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if key.endswith(("features", "outcome", "groups", "gene_map", "path", "published")) and Path(text).is_file():
        value = str(Path(text).resolve())  # On a command line, paths start from the working directory.
    elif key.endswith("cohorts") and isinstance(value, str):
        value = str(Path(value).expanduser().absolute())
    named = [entry for entry in raw["scenario"] + raw["method"] if key.startswith(f"{entry['name']}.")]
    if named:
        tables, key = named[:1], key.removeprefix(f"{named[0]['name']}.")
    else:
        tables = [raw] if key.partition(".")[0] in Study.model_fields else raw["scenario"]
    for table in tables:
        _assign(table, key, value)
        if isinstance(table.get("vary"), dict):
            table["vary"] = {k: values for k, values in flatten(table["vary"]) if key not in (k, f"params.{k}")}


def expand(entries: list[Table], noun: str) -> list[Table]:
    """Replace each entry that has `vary` by one for every combination. Keys that are joined by commas vary together."""
    expanded: list[Table] = []
    for entry in entries:
        name, vary = entry["name"], entry.pop("vary", {})
        grid: Table = dict(flatten(vary)) if isinstance(vary, dict) else {"": None}
        if not all(isinstance(values, list) and values for values in grid.values()):
            raise UserError(f"{noun} {name!r}: vary takes a list of values for each key: {{ p = [100, 500] }}")
        total = len(expanded) + math.prod(map(len, grid.values()))
        if total > MAX_ENTRIES:
            raise UserError(f"{noun} {name!r}: vary makes {total:,} {noun}s; the limit is {MAX_ENTRIES:,}")
        for values in itertools.product(*grid.values()):
            varied: Table = {}
            for keys, value in zip(grid, values, strict=True):
                paired = [key.strip() for key in keys.split(",")]
                if len(paired) > 1 and not (isinstance(value, list) and len(value) == len(paired)):
                    raise UserError(
                        f"{noun} {name!r}: vary {keys!r} takes lists of {len(paired)} values, not {value!r}"
                    )
                varied |= dict(zip(paired, value if len(paired) > 1 else [value], strict=True))
            new = copy.deepcopy(entry) | {"family": name, "varied": varied}
            for key, value in varied.items():
                _assign(new, f"params.{key.removeprefix('params.')}" if noun == "method" else key, value)
            if varied:
                new["name"] = f"{name}[{','.join(f'{key}={_plain(value)}' for key, value in varied.items())}]"
            expanded.append(new)
    return expanded


def _plain(value: Any) -> str:
    """A value as part of a name, without quotes and spaces: `{kind=uniform,rate=0.4}`."""
    return json.dumps(value, separators=(",", "="), ensure_ascii=False, default=str).replace('"', "")


def _assign(table: Table, key: str, value: Any) -> None:
    """Set a dotted key. A number picks an item of a list, counting from 1."""
    node: Any = table
    parts = key.split(".")
    for depth, part in enumerate(parts, 1):
        index: int | str = part
        if isinstance(node, list) and part.isdecimal() and 1 <= int(part) <= len(node):
            index = int(part) - 1
        elif isinstance(node, dict):
            node.setdefault(part, {})
        else:
            raise UserError(f"cannot set {key}: {'.'.join(parts[: depth - 1])} has no part {part!r}")
        if depth == len(parts):
            node[index] = copy.deepcopy(value)
        node = node[index]
