"""Reading a study file, and narrowing a study to what a command asks for."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hazardbench.errors import UserError, unknown
from hazardbench.study.cohorts import by_cohort
from hazardbench.study.expand import Table, apply_setting, expand, name_entries
from hazardbench.study.messages import explain, explain_syntax
from hazardbench.study.spec import Entry, Study

E = TypeVar("E", bound=Entry)


def shipped_studies() -> dict[str, Path]:
    """The studies that come with the package, by name."""
    checkout = Path(__file__).parents[3]  # A checkout's own files are newer than the installed copies.
    in_checkout = (checkout / "bench" / "hazardbench").is_dir()
    folder = checkout / "scenarios" if in_checkout else Path(str(files("hazardbench_studies") / "_")).parent
    studies = sorted(folder.glob("*.toml"))
    return {path.stem: path for path in studies if "[[scenario]]" in path.read_text(encoding="utf-8")}


def load_study(source: str | Path, settings: Sequence[str] = ()) -> Study:
    """Read and validate a study file or a shipped study. Each setting is a `KEY=VALUE` that overrides it."""
    path = Path(source)
    if not path.is_file():
        shipped = shipped_studies()
        if str(source) not in shipped:
            raise UserError(f"there is no file {source}, and it is an {unknown('study', str(source), shipped)}")
        path = shipped[str(source)]
    try:
        text = path.read_text(encoding="utf-8-sig")
        raw = tomllib.loads(text)
        return _resolve({"name": path.stem} | raw, path.resolve().parent, settings)
    except UnicodeDecodeError:
        raise UserError(f"{source} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{source} is not valid TOML: {explain_syntax(str(error), text)}") from None
    except UserError as error:
        raise UserError(f"{source}: {error}") from None


def narrow(
    study: Study, scenarios: Sequence[str] = (), methods: Sequence[str] = (), replicates: int | None = None
) -> Study:
    """Keep the named scenarios and methods, and give every scenario the same number of replicates."""
    kept = pick(study.scenarios, scenarios, "scenario")
    left_out = [one.name for one in study.methods if methods and not any(map(one.is_called, methods))]
    has_reference = not any(f"{study.reference}.".startswith(f"{name}.") for name in left_out)
    return study.model_copy(
        update={
            "scenarios": [one.model_copy(update={"replicates": None}) for one in kept] if replicates else kept,
            "methods": pick(study.methods, methods, "method"),
            "reference": study.reference if has_reference else None,
            "narrowed": bool(scenarios or methods),
            "replicates": replicates or study.replicates,
        }
    )


def pick(entries: list[E], names: Sequence[str], noun: str) -> list[E]:
    """The entries with these names, or all where none is named."""
    for name in names:
        if not any(entry.is_called(name) for entry in entries):
            raise UserError(unknown(noun, name, (n for entry in entries for n in (entry.family, entry.name))))
    return [entry for entry in entries if not names or any(map(entry.is_called, names))]


def pick_one(entries: list[E], name: str | None, noun: str) -> E:
    found = pick(entries, [name] if name else [], noun)
    if len(found) > 1:
        raise UserError(f"choose one with --{noun}: {', '.join(entry.name for entry in found)}")
    return found[0]


def _resolve(raw: Table, folder: Path, settings: Sequence[str]) -> Study:
    name_entries(raw)
    for setting in settings:
        apply_setting(raw, setting)
    raw |= {noun: expand(raw[noun], noun) for noun in ("scenario", "method")}
    raw["scenario"] = [one for entry in raw["scenario"] for one in by_cohort(entry, folder)]
    try:
        study: Study = _anchor(Study.model_validate(raw | {"folder": folder}), folder)
    except ValidationError as error:
        raise UserError(explain(error, raw)) from None
    for method in study.methods:
        try:
            pick(study.scenarios, method.scenarios or (), "scenario")
        except UserError as error:
            raise UserError(f"method {method.family!r}: scenarios: {error}") from None
    return study


def _anchor(value: Any, folder: Path) -> Any:
    """Make every path absolute. In a study file they start from its folder."""
    if isinstance(value, Path):
        return folder / value.expanduser()
    if isinstance(value, list):
        return [_anchor(item, folder) for item in value]
    if isinstance(value, dict):
        return {key: _anchor(item, folder) for key, item in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update={key: _anchor(getattr(value, key), folder) for key in value.model_fields_set})
    return value
