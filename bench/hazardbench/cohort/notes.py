"""The wording of what a run tells about its input."""

from collections.abc import Collection, Iterable
from itertools import islice


def some(names: Iterable[object], limit: int = 4) -> str:
    """The first few names."""
    first = [str(name) or "(no name)" for name in islice(names, limit + 1)]
    return ", ".join(first[:limit]) + (" and more" if len(first) > limit else "")


def set_aside(what: str, names: Collection[object]) -> list[str]:
    """A note on what was left out, or none if nothing was."""
    return [f"Set aside {what} ({len(names):,}): {some(names)}."] if len(names) else []
