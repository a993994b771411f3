"""Times a Python peer in its own environment, which lacks ours. `speed.peers` has the protocol."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

Given = dict[str, Any]
Solver = Callable[[], Any]
"""The timed call. It returns coefficients, as columns by steps."""

TOLERANCE = 1e-7  # the default of all three


def scikit_survival(given: Given, slack: float) -> Solver:
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    y = Surv.from_arrays(given["event"] > 0, given["time"])
    model = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=given["grid"], tol=TOLERANCE * slack, copy_X=False)
    return lambda: model.fit(given["X"], y).coef_


def adelie(given: Given, slack: float, dtype: type = np.float64) -> Solver:
    from adelie import glm, grpnet

    X, time, event = (given[name].astype(dtype) for name in ("X", "time", "event"))
    cox = glm.cox(time * 0 - 1, time, event, strata=given["strata"].astype(int), tie_method="breslow")
    tol = TOLERANCE * slack
    options = {"tol": tol, "irls_tol": tol, "intercept": False, "early_exit": False, "progress_bar": False}
    return lambda: grpnet(X, cox, lmda_path=given["grid"], **options).betas.T


def glmstar(given: Given, slack: float) -> Solver:
    import pandas as pd
    from glmnet.paths.coxnet import CoxFamily, CoxNet
    from glmnet.paths.fastnet import FastNetControl

    y = pd.DataFrame({"event": given["time"], "status": given["event"], "strata": given["strata"]})
    family = CoxFamily(tie_breaking="breslow", strata_id="strata" if given["strata"].any() else None)
    control = FastNetControl(thresh=TOLERANCE * slack)
    model = CoxNet(family=family, lambda_values=given["grid"], standardize=False, control=control)
    return lambda: model.fit(given["X"], y).coefs_.T


PEERS: dict[str, Callable[[Given, float], Solver]] = {
    "scikit-survival": scikit_survival,
    "adelie": adelie,
    "adelie float32": lambda given, slack: adelie(given, slack, np.float32),
    "glmstar": glmstar,
}


def training(given: Given, fold: int) -> tuple[Given, Any]:
    """A fold's rows with standardised columns in Fortran's order, and the columns' scales."""
    rows = given["folds"] != fold
    X = given["X"].reshape(-1, rows.size).compress(rows, axis=1).T
    X -= X.mean(axis=0)
    scale = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    scale[scale < 1e-12] = 1
    X /= scale
    return given | {name: given[name][rows] for name in ("time", "event", "strata")} | {"X": X}, scale


def main(name: str, folder: Path) -> None:
    given = {file.stem: np.fromfile(file) for file in folder.glob("*.in")}
    spent = 0.0
    for fold in range(int(given["folds"].max()) + 1):
        part, scale = training(given, fold)
        if fold == 0:
            PEERS[name](part | {"grid": part["grid"][:2]}, 1.0)()  # loads what the peer loads on first use
        for slack in given["slack"]:
            solve, seconds = PEERS[name](part, slack), list[float]()
            (folder / "started").touch()
            while not seconds or (fold == 0 and sum(seconds) < 0.1):
                start = process_time()
                coef = solve()
                seconds.append(process_time() - start)
            coef = coef if isinstance(coef, np.ndarray) else coef.toarray()
            column, step = coef.nonzero()
            found = [np.median(seconds), coef.shape[1]], column, step, coef[column, step] / scale[column]
            np.concatenate(found).tofile(folder / f"{slack:g}-{fold}.out")
            spent += seconds[0]
        if spent >= given["budget"][0]:
            break


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(version(sys.argv[1]))
    else:
        main(sys.argv[1], Path(sys.argv[2]))
