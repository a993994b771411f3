"""`hazardbench list`"""

import tomllib
from pathlib import Path

import typer


def command() -> None:
    """List the shipped studies, the built-in methods with their rows, and the metrics."""
    from hazardbench.learners import BUILTINS
    from hazardbench.metrics import METRICS
    from hazardbench.records import row_name
    from hazardbench.study import shipped_studies

    def scenarios(path: Path) -> str:
        tables = tomllib.loads(path.read_text(encoding="utf-8"))["scenario"]
        return "scenarios: " + ", ".join(table["name"] for table in tables)

    def with_rows(name: str) -> str:
        rows = [row_name(name, suffix) for suffix in BUILTINS[name].rows]
        return BUILTINS[name].summary + (f" (rows: {', '.join(rows)})" if len(rows) > 1 else "")

    sections = {
        "Studies": {name: scenarios(path) for name, path in shipped_studies().items()},
        "Methods": {name: with_rows(name) for name in BUILTINS},
        "Metrics": {name: metric.meaning for name, metric in METRICS.items()},
    }
    for title, entries in sections.items():
        typer.echo("\n".join([title, *(f"  {name:<19} {text}" for name, text in entries.items()), ""]))
