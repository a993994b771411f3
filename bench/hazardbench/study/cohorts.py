"""A scenario's `cohorts`: one scenario for each, and for each way to train on the others."""

import glob
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hazardbench.cohort.dataset import ALL
from hazardbench.cohort.spec import files_in
from hazardbench.errors import UserError
from hazardbench.resampling import CrossValidation
from hazardbench.study.expand import MAX_ENTRIES, Table
from hazardbench.study.spec import AnyResampling

_RESAMPLING: TypeAdapter[Any] = TypeAdapter(AnyResampling)


def by_cohort(entry: Table, folder: Path) -> list[Table]:
    """They are named like `name[cohort]` and `name[trained on>cohort]`. The scenario's `data` holds shared keys."""
    try:
        resampling = _RESAMPLING.validate_python(entry.get("resampling", "within"))
    except ValidationError:  # The study's own validation will say why.
        resampling = CrossValidation()
    try:
        cohorts = _cohorts(entry.pop("cohorts"), entry.get("data", {}), folder) if "cohorts" in entry else {}
        if len(cohorts) < 2 and list(resampling.trainers(["another"])):
            raise UserError(f"the resampling {resampling.kind!r} needs two or more cohorts")
    except UserError as error:
        raise UserError(f"scenario {entry['family']!r}: {error}") from None
    scenarios = []
    for name, data in cohorts.items():
        for train in [(), *resampling.trainers([other for other in cohorts if other != name])]:
            label = f"{'others' if len(train) > 1 else train[0]}>{name}" if train else name
            own = {"name": f"{entry['name']}[{label}]", "cohort": name, "data": data}
            scenarios.append(entry | own | ({"train": {other: cohorts[other] for other in train}} if train else {}))
        if len(scenarios) > MAX_ENTRIES:
            raise UserError(f"scenario {entry['family']!r}: its cohorts make over {MAX_ENTRIES:,} scenarios")
    return scenarios or [entry]


def _cohorts(given: Any, shared: Any, folder: Path) -> dict[str, Table]:
    cohorts: dict[str, Table] = {}
    items = given if isinstance(given, list) else [given]
    if not (isinstance(shared, dict) and items and all(item and isinstance(item, str | dict) for item in items)):
        raise UserError(
            "cohorts takes a pattern of folders, or a list of those and of data tables: --set cohorts=FOLDER"
        )
    for item in items:
        for name, data in _in_folders(item, shared, folder) if isinstance(item, str) else [_named(shared | item)]:
            if name in cohorts:
                raise UserError(f"two cohorts are called {name!r}; give each table its own name")
            cohorts[name] = data
    return cohorts


def _named(data: Table) -> tuple[str, Table]:
    file = Path(str(data.get("features")))
    stem = file.name.partition(".")[0].rpartition(":")[2]
    return str(data.pop("name", file.parent.name if stem == "features" and file.parent.name else stem)), data


def _in_folders(pattern: str, shared: Table, folder: Path) -> list[tuple[str, Table]]:
    """A folder that is no cohort stands for those in it."""
    pattern = str(Path(pattern).expanduser())
    for own in (pattern, f"{pattern}/*"):
        paths = sorted(folder / path for path in glob.glob(own, root_dir=folder))  # noqa: PTH207  # It may be absolute.
        if found := [(path.name, _defaults(files) | shared | files) for path in paths if (files := files_in(path))]:
            return found
    raise UserError(f"no folder of {pattern} has a file named features, such as features.tsv.gz")


def _defaults(files: Table) -> Table:
    return {"time": "time", "event": "event", "blocks": ALL} | ({"adjust": ALL} if "outcome" in files else {})
