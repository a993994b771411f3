"""The jobs that are timed beside a peer, each with the ratio that it aims at."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sparsehazard as sh
from sparsehazard.estimators.spike_slab import PAPER_GRID
from speed import optimality
from speed.contest import NOT_TIMED, Side, grid_of, heats, our_side, row
from speed.datasets import DUAN_EFFECTS, SEED, TANG_EFFECTS, Dataset, cohort, simulate
from speed.optimality import Violation
from speed.peers import Peers, Task
from speed.timing import Row, seconds

LASSO_PEERS = ("scikit-survival", "adelie", "adelie float32", "glmstar", "glmnet")


def lasso(peers: Peers) -> Iterator[Row]:
    for p in (1000, 5000, 50_000):
        data, size = simulate(SEED, p=p), f"p = {p:,}"
        ours = partial(our_side, data=data, violation=optimality.lasso)
        whole = sh.CoxLasso(lambda_min_ratio=0.1, early_stop=False)
        every_lambda, task = ours(whole), Task(data, whole.lambdas_)
        field = heats(peers, LASSO_PEERS, task, optimality.lasso)
        peer, peer_path = field.cross_validation(whole), field.path()
        yield row(
            f"cross-validated lasso, as users call it, {size}", 20 if p == 1000 else 25, ours(sh.CoxLasso()), peer
        )
        yield row(f"cross-validated lasso, every lambda solved, {size}", 4, every_lambda, peer)
        as_exact = sh.CoxLasso(lambdas=task.grid, cv=None, tol=np.fmax(peer_path.violation, whole.tol))
        yield row(f"one whole path, at no greater violation, {size}", 2, ours(as_exact), peer_path)
        if p == 50_000:
            continue

        short = ours(sh.CoxLasso(lambda_min_ratio=0.1))
        for slack, label in {1: "Coxnet", 0.01: "a tighter Coxnet"}.items():
            coxnet = heats(peers, ["scikit-survival"], replace(task, slacks=(slack,)), optimality.lasso)
            yield row(f"cross-validated lasso against {label}, {size}", 10, short, coxnet.cross_validation(whole))
        deep = Task(data, task.grid[0] * np.geomspace(1, 0.01, 100), slacks=(1,))
        adelie = heats(peers, ("adelie", "adelie float32"), deep, optimality.lasso).path()
        within = ours(sh.CoxLasso(lambdas=deep.grid, cv=None, tol=0.009))
        yield row(f"one path to 0.01, violation under 1%, {size}", 2, within, adelie)
        other_job = replace(peer, violation=np.nan, chosen=np.nan, selected=np.nan)
        yield row(f"SurvEMVS against the lasso, {size}", 20, _untuned(sh.SurvEMVS(), data), other_job)
        yield row(f"CoxBMA against the lasso, {size}", 1, _untuned(sh.CoxBMA(), data), other_job)


def _untuned(model: Any, data: Dataset) -> Side:
    return Side(seconds(lambda: model.fit(data.X, data.y)), selected=model.selected_.sum())


def _on_our_grid(
    peers: Peers, names: Sequence[str], model: Any, data: Dataset, judge: Violation | None, **options: Any
) -> tuple[Side, Side]:
    """The peer gets only the values that our fit solved before it stopped."""
    ours = our_side(model, data, judge)
    task = Task(data, grid_of(model), grouped=hasattr(model, "groups"), **options)
    return ours, heats(peers, names, task, judge).cross_validation(model)


def grouped_data() -> Dataset:
    return simulate(SEED, effects=TANG_EFFECTS, rho=0.5, exchangeable=True, clustered=True, censoring=0.5)


def groups(peers: Peers) -> Iterator[Row]:
    data = grouped_data()

    def penalized(job: str, target: int, name: str, model: Any, judge: Violation) -> Row:
        size = model.set_params(cv=data.folds).fit(data.X, data.y).selected_.sum()
        ours, peer = _on_our_grid(peers, [name], model, data, judge, most=max(60, 2 * size))
        whole = Task(data, model.lambdas_[0] * np.geomspace(1, 0.05, model.n_lambdas), grouped=True)
        for run in peers.run(name, whole, [1]):
            peer = replace(peer, at_default=run.cv_seconds if run.paths else np.nan)
        return row(job, target, ours, peer)

    model: Any = sh.GroupSpikeSlabCox(data.groups, s0=PAPER_GRID)
    yield row("gsslasso, s0 by CV", 30, *_on_our_grid(peers, ["BhGLM"], model, data, optimality.spike_slab))
    labels = {"lasso": "group lasso", "mcp": "group MCP", "scad": "group SCAD", "cmcp": "composite MCP"}
    for penalty, label in labels.items():
        model = sh.GroupCox(data.groups, penalty=penalty)
        judge = optimality.composite_mcp if penalty == "cmcp" else partial(optimality.group, penalty=penalty)
        yield penalized(f"{label}, CV", 20 if penalty in ("lasso", "scad") else 15, f"grpreg {penalty}", model, judge)
    model = sh.SparseGroupCox(data.groups, n_lambdas=20, lambda_min_ratio=0.05)
    yield penalized("SGL, CV", 50, "SGL", model, optimality.sparse_group)


def screening(peers: Peers, p: int = 100_000, sample: int = 2000) -> Iterator[Row]:
    data, model = simulate(SEED, p=p), sh.UnivariateCox()
    few = replace(data, X=data.X[:, :sample])
    ours = Side(seconds(lambda: model.fit(data.X, data.y)), optimality.univariate(few, model.marginal_coef_[:sample]))
    peer = NOT_TIMED
    for run in peers.run("survival", Task(few, np.zeros(1)), [1]):
        taken, violation = (run.seconds[0] * p / sample, optimality.univariate(few, run.paths[0].toarray()[:, 0]))
        peer = Side(taken, violation, setting=f"coxph.fit; scaled from {sample:,} columns", at_default=taken)
    yield row(f"univariate Cox, {p:,} columns", 100, ours, peer)


UNTUNED: dict[str, dict[str, Any]] = {
    "100 x 200": {"n": 100, "p": 200, "effects": TANG_EFFECTS},
    "5,000 x 500": {"n": 5000, "p": 500},
    "50,000 x 200": {"n": 50_000, "p": 200},
    "1,000 x 20,000": {"n": 1000, "p": 20_000},
    "10 distinct times": {"distinct_times": 10},
    "8 strata": {"n_strata": 8},
    "correlation 0.9": {"rho": 0.9, "exchangeable": True},
    "96 effects": {"effects": DUAN_EFFECTS * 16},
}


_briefly = partial(_on_our_grid, budget=4, patience=15)


def _lasso_on(peers: Peers, name: str, data: Dataset) -> Row:
    names = LASSO_PEERS if data.strata is None else LASSO_PEERS[1:]  # Coxnet has no strata
    model = sh.CoxLasso(ties="breslow")
    return row(f"lasso, {name}", 6, *_briefly(peers, names, model, data, optimality.lasso, slacks=(1000, 30, 1)))


def wide(peers: Peers) -> Iterator[Row]:
    for name, design in UNTUNED.items():
        yield _lasso_on(peers, name, simulate(SEED + 1, **design))


def cohorts(peers: Peers, folder: Path | None) -> Iterator[Row]:
    if folder is None:
        yield row("real cohorts", 1, Side(), Side(setting="not timed: HAZARDBENCH_DATA is not set"))
        return
    yield _lasso_on(peers, "BRCA", cohort(folder, "tcga_brca_6000"))
    for label, name, gene_sets in (
        ("BRCA with KEGG", "tcga_brca_6000", "enrichr.KEGG_2016.gmt"),
        ("OV with Reactome", "tcga_ov_array_881", "ReactomePathways.gmt"),
    ):
        data, judge = cohort(folder, name, gene_sets), optimality.overlapping_group_lasso
        model: Any = sh.GroupCox(data.groups, ties="breslow")
        yield row(f"group lasso, {label}", 6, *_briefly(peers, ["grpreg lasso"], model, data, judge, slacks=(1,)))
        model = sh.GroupSpikeSlabCox(data.groups, s0=PAPER_GRID, ties="breslow")
        yield row(f"gsslasso, {label}", 6, *_briefly(peers, ["BhGLM"], model, data, None, slacks=(1,)))
