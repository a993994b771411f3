"""True effects, and wrong group labels."""

import numpy as np

from hazardbench.errors import UserError
from hazardbench.records import Floats, Groups, Indices
from hazardbench.scenarios.streams import Streams
from hazardbench.study.design import Effects


def draw_effects(spec: Effects, p: int, groups: Groups | None, streams: Streams) -> Floats:
    rng = (streams if spec.redraw else streams.shared).rng("effects")
    if spec.at is not None:
        columns = np.array(spec.at, dtype=np.intp) - 1
    elif spec.clusters:
        columns = _clustered(spec.number, spec.clusters, groups or {}, rng)
    else:
        columns = rng.choice(p, spec.number, replace=False)
    truth = np.zeros(p)
    if spec.sd:
        truth[columns] = rng.normal(0, spec.sd, spec.number)
    elif spec.size:
        truth[columns] = rng.choice([-spec.size, spec.size], spec.number)
    else:
        truth[columns] = spec.values or []
    return truth


def _clustered(number: int, clusters: int, groups: Groups, rng: np.random.Generator) -> Indices:
    """Columns spread as evenly as they divide over random groups. Those in several groups are taken once."""
    most = -(-number // clusters)
    columns: Indices = np.empty(0, dtype=np.intp)
    shares = [len(part) for part in np.array_split(np.arange(number), clusters)]
    candidates = list(groups.values())
    for group in rng.permutation(len(candidates)):
        free = np.setdiff1d(candidates[group], columns)
        if len(free) >= shares[0]:
            columns = np.append(columns, rng.choice(free, shares.pop(0), replace=False))
        if not shares:
            return columns
    raise UserError(f"effects.clusters needs {clusters} groups with {most} columns each, and there are fewer")


def mislabel(groups: Groups, p: int, share: float, streams: Streams) -> Groups:
    """Let a share of the columns trade their group memberships at random. The groups keep their sizes."""
    rng = streams.rng("labels")
    moved = rng.choice(p, round(share * p), replace=False)
    stand_in = np.arange(p)
    stand_in[moved] = rng.permutation(moved)
    return {name: np.sort(stand_in[columns]) for name, columns in groups.items()}
