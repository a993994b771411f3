"""glmstar's cross-validated Cox lasso, as a program for the bridge. It imports nothing of hazardbench."""

import sys
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from glmnet import CoxNet
from sklearn.model_selection import PredefinedSplit


def main(folder: Path) -> None:
    if not (folder / "in").is_dir():
        (folder / "arguments.txt").write_text("folds")
        return
    given = {file.stem: np.fromfile(file) for file in (folder / "in").glob("*.f*")}
    numbers = {file.stem: np.fromfile(file).item() for file in (folder / "params").iterdir()}
    params: dict[str, Any] = {name: int(x) if x.is_integer() else x for name, x in numbers.items()}
    X = given["X"].reshape(len(given["time"]), -1)
    X -= X.mean(axis=0)
    time = given["time"] + (given["time"].min() == 0)  # It refuses a time of 0, and only their order counts.
    y = pd.DataFrame({"event": time, "status": given["event"].astype(int)})
    if "unpenalized" in given:
        params["penalty_factor"] = np.isin(np.arange(X.shape[1]) + 1, given["unpenalized"], invert=True) * 1.0

    start = process_time()
    model = CoxNet(**{"lambda_min_ratio": 0.05} | params).fit(X, y)
    _, scores = model.cross_validation_path(X, y, cv=PredefinedSplit(given["folds"]))
    seconds = process_time() - start

    rows = {"min": scores.index_best, "1se": scores.index_1se}
    for number, chosen in enumerate(rows.values(), 1):
        out = folder / "out" / str(number)
        out.mkdir(parents=True)
        step = np.abs(model.lambda_values_ - chosen["Cox Deviance (Difference)"]).argmin()
        model.coefs_[step].tofile(out / "coef.f8")
        np.array(seconds).tofile(out / "extras.f8")
        (out / "extras.txt").write_text("seconds")
    (folder / "rows.txt").write_text("\n".join(rows), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
