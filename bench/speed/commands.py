"""Whole commands, beside the same commands of release 0.1.0."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

from speed.datasets import SEED, outcome_table, simulate, write_cohort
from speed.timing import Row, Usage, usage

CLI = "-m", "hazardbench.cli"
OUTCOME = "--time", "time", "--event", "event"
_CLINICAL = "--adjust", "age", "--adjust", "sex"

_GROUP_LASSO = """
import sys, numpy as np, pandas as pd, sparsehazard, sksurv.util
X, outcome = np.load(sys.argv[1]), pd.read_csv(sys.argv[2])
sets = [line.split()[2:] for line in open(sys.argv[3])]
groups = {g: [int(name[1:]) for name in names] for g, names in enumerate(sets)}
sparsehazard.GroupCox(groups).fit(X, sksurv.util.Surv.from_dataframe("event", "time", outcome))
"""


@dataclass(frozen=True)
class Race:
    """Runs a command with this Python and with the release's. Each starts with an empty kernel cache."""

    folder: Path
    release: str | None

    def run(self, arguments: Sequence[object], *, threads: int | None) -> dict[str, Usage]:
        """In the arguments, NEW stands for a new folder, and MODEL for the one that the side keeps its model in."""
        found = {}
        for side, python in {"ours": sys.executable, "release": self.release}.items():
            if python:
                folders = {"NEW": mkdtemp(dir=self.folder), "MODEL": self.folder / f"{side}-model"}
                # Isolated, or the release would import this checkout from the working folder.
                command = [python, "-I", *(folders.get(str(one), one) for one in arguments)]
                found[side] = usage(command, self.folder / f"{side}-kernels", threads)
        return found

    def wall(self, job: str, target: float, arguments: Sequence[object], runs: int = 1) -> Row:
        """The best of some runs, on all cores."""
        tries = [self.run(arguments, threads=None) for _ in range(runs)]
        return _row(job, "wall", target, {side: min(one[side].wall for one in tries) for side in tries[0]})

    def cpu(self, job: str, targets: tuple[float, float], arguments: Sequence[object]) -> Iterator[Row]:
        found = self.run(arguments, threads=1)
        yield _row(job, "CPU", targets[0], {side: one.cpu for side, one in found.items()})
        yield _row("its peak memory", "GB", targets[1], {side: one.peak / 1e9 for side, one in found.items()})


def _row(job: str, unit: str, target: float, sides: dict[str, float]) -> Row:
    return {"job": job, "unit": unit, "target": target, "release": np.nan} | sides


def everyday(release: str | None, data: Path | None) -> Iterator[Row]:
    """The targets are the ratios that the release's time should have to ours."""
    with TemporaryDirectory() as folder:
        race, study = Race(Path(folder), release), (*CLI, "run", "duan2018", "--jobs", 2, "--out", "NEW")
        yield race.wall("`run duan2018` on two cores, with a cold cache", 2, study)
        yield race.wall("the same, warm", 2, study)
    if data is None:
        return
    with TemporaryDirectory() as folder:
        race, luad = Race(Path(folder), release), data / "suite" / "tcga_luad"
        fit = *CLI, "fit", luad / "features.tsv.gz", "--outcome", luad / "clinical.tsv", *OUTCOME, *_CLINICAL
        lasso = *fit, "--adjust", "stage", "--method", "lasso"
        yield race.wall("`fit` of the lasso on `tcga_luad`, with a cold cache", 2.1, (*lasso, "--out", "MODEL"))
        yield race.wall("the same, warm", 1.5, (*lasso, "--out", "NEW"), runs=3)
        predict = *CLI, "predict", "MODEL", luad / "features.tsv.gz", "--outcome", luad / "clinical.tsv"
        yield race.wall("`predict` with that model", 3.25, predict, runs=3)


def _write_genotypes(folder: Path, n: int, p: int) -> tuple[object, ...]:
    from bed_reader import to_bed

    rng = np.random.default_rng(SEED)
    frequency = rng.uniform(0.02, 0.5, p).astype(np.float32)
    counts = np.array([(rng.random((2, p), dtype=np.float32) < frequency).sum(axis=0, dtype=np.int8) for _ in range(n)])
    clinical = simulate(SEED, n, 2, effects=(0.4, 0.3))
    table = outcome_table(clinical).assign(age=60 + 10 * clinical.X[:, 0], sex=(clinical.X[:, 1] > 0).astype(int))
    table.to_csv(folder / "clinical.csv", index=False)
    to_bed(folder / "genotypes.bed", counts, {"iid": table["sample"], "sid": [f"rs{j}" for j in range(p)]})
    screen = "--prepare", "screen:0.005"
    return *CLI, "fit", folder / "genotypes.bed", "--outcome", folder / "clinical.csv", *OUTCOME, *_CLINICAL, *screen


def _write_pathways(folder: Path, gene_sets: Path, p: int) -> Path:
    """The sets as they are, with their genes dealt at random among the columns."""
    sets = [line.split("\t")[2:] for line in gene_sets.read_text(encoding="utf-8").splitlines()]
    genes = pd.unique(pd.Series([gene for genes in sets for gene in genes]))
    column = dict(zip(genes, np.random.default_rng(SEED).permutation(p), strict=False))
    lines = ["\t".join([f"set{g}", "-", *(f"G{column[gene]}" for gene in genes)]) for g, genes in enumerate(sets)]
    (folder / "sets.gmt").write_text("\n".join(lines), encoding="utf-8")
    return folder / "sets.gmt"


def _genotypes(race: Race, n: int = 526, p: int = 500_000) -> Iterator[Row]:
    lasso = "--method", "lasso", "--out", "NEW"
    race.run((*_write_genotypes(race.folder, n, 2000), *lasso), threads=1)  # compiles
    job = f"`fit` on {n} x {p:,} genotypes: a screen beside covariates, ten folds"
    yield from race.cpu(job, (9.25, 1), (*_write_genotypes(race.folder, n, p), *lasso))


def _tall(race: Race, n: int = 100_000, p: int = 300) -> Iterator[Row]:
    def fit(rows: int) -> tuple[object, ...]:
        files = write_cohort(race.folder, simulate(SEED, rows, p))
        return *CLI, "fit", files[0], "--outcome", files[1], *OUTCOME, "--method", "lasso", "--out", "NEW"

    race.run((*fit(n // 10), "--folds", 0), threads=1)  # compiles
    yield from race.cpu(f"`fit` of the lasso on {n:,} x {p}, with its report", (3.2, np.nan), fit(n))


def _pathways(race: Race, gene_sets: Path, n: int = 1000, p: int = 20_000) -> Iterator[Row]:
    data, sets = simulate(SEED, n, p), _write_pathways(race.folder, gene_sets, p)
    features, outcome = write_cohort(race.folder, data)
    np.save(race.folder / "X.npy", data.X)
    small = "import sparsehazard, numpy as np, sksurv.util as u; r = np.random.default_rng(0).random;"
    small += "sparsehazard.GroupCox([0] * 99 + [1]).fit(r((40, 100)), u.Surv.from_arrays(r(40) > 0.3, r(40)))"
    race.run(("-c", small), threads=1)  # compiles
    job = f"`GroupCox` on {n:,} x {p:,} with Reactome's sets"
    yield from race.cpu(job, (3.1, 3.07), ("-c", _GROUP_LASSO, race.folder / "X.npy", outcome, sets))
    fit = *CLI, "fit", features, "--outcome", outcome, *OUTCOME, "--method", "group-lasso", "--groups", sets
    yield from race.cpu("the same by `fit --folds 0`, from parquet", (3.1, 4), (*fit, "--folds", 0, "--out", "NEW"))


def large(release: str | None, data: Path | None) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        race = Race(Path(folder), release)
        yield from _genotypes(race)
        yield from _tall(race)
        if data:
            yield from _pathways(race, data / "genesets" / "ReactomePathways.gmt")
