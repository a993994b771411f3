"""The Python examples of the estimators' pages, run as they are printed."""

import re
from pathlib import Path

import pytest

from cox_cases import simulated

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("page", ["estimators", "gsslasso", "survemvs", "preparation", "cox-bma", "auto-cox"])
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    X, y = simulated(0)  # for a page that leaves the data to its reader
    exec("\n".join(examples), {"X": X, "y": y})
