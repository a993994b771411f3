"""Prints the CPU seconds of each stored fit, by whichever sparsehazard this Python has."""

import pickle
import runpy
import sys
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

import sparsehazard

seconds = runpy.run_path(str(Path(__file__).parents[1] / "timing.py"))["seconds"]

for file in sys.argv[1:]:
    estimator, params, X, y, strata = pickle.loads(Path(file).read_bytes())
    model = getattr(sparsehazard, estimator)(**params)
    with threadpool_limits(1):
        print(seconds(partial(model.fit, X, y, strata=strata)))
