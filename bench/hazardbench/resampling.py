"""Which rows a method trains on, tunes on and is tested on. A patient's rows always stay together."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from hazardbench.keys import Spec
from hazardbench.records import Dataset, Indices, Masks, Replicate, Split
from hazardbench.streams import Streams
from sparsehazard import InputError, Target, make_folds


class Tuning(Spec):
    """How training rows are dealt into the folds that all methods tune on."""

    tuning_folds: int = Field(default=10, ge=2)
    """The number of folds within the training rows, on which all methods tune."""
    stratify: bool = True
    """Whether the events are spread evenly over the folds. Otherwise the folds are plainly random."""

    def deal(self, target: Target, n_folds: int, rng: np.random.Generator) -> Indices:
        return make_folds(target.event, n_folds, stratify=self.stratify, random_state=rng, patient=target.patient)

    def split(self, data: Dataset, tests: Iterable[Masks], streams: Streams) -> Replicate:
        """One split for each mask of test rows."""
        splits = []
        for number, is_test in enumerate(tests):
            train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
            try:
                folds = self.deal(data.target[train], self.tuning_folds, streams.rng(f"folds {number}"))
            except InputError:  # Too few events to tune on. That fails only the methods that tune.
                folds = np.zeros(train.size, dtype=np.intp)
            splits.append(Split(train, test, folds, streams.integer(f"fit {number}")))
        return Replicate(data, tuple(splits))


class Resampling(Tuning):
    """A subclass is a value of a scenario's `resampling`."""

    def tests(self, data: Dataset, rng: np.random.Generator) -> Iterable[Masks]:
        """The test rows of each split."""
        raise NotImplementedError

    @property
    def overlap(self) -> float:
        """Test rows over training rows."""
        raise NotImplementedError

    def trainers(self, others: Sequence[str]) -> Iterable[Sequence[str]]:
        """Of the other cohorts of a scenario, the sets that are each trained on and then tested in this one."""
        return ()

    def replicate(self, data: Dataset, streams: Streams) -> Replicate:
        tests = self.tests(data, streams.rng("splits")) if data.external is None else [data.external]
        return self.split(data, tests, streams)


class CrossValidation(Resampling):
    """Cross-validation within the cohort: each fold is tested once."""

    kind: Literal["within"] = "within"
    folds: int = Field(default=10, ge=2)
    """The number of folds."""

    def tests(self, data: Dataset, rng: np.random.Generator) -> Iterable[Masks]:
        ids = self.deal(data.target, self.folds, rng)
        return (ids == fold for fold in np.unique(ids))

    @property
    def overlap(self) -> float:
        return 1 / (self.folds - 1)


class LeaveOneOut(CrossValidation):
    """Each cohort is also tested by a model of all the others."""

    kind: Literal["leave-one-out"] = "leave-one-out"  # type: ignore[assignment]

    def trainers(self, others: Sequence[str]) -> Iterable[Sequence[str]]:
        return [others]


class Pairs(CrossValidation):
    """Each cohort is also tested by a model of each other one."""

    kind: Literal["pairs"] = "pairs"  # type: ignore[assignment]

    def trainers(self, others: Sequence[str]) -> Iterable[Sequence[str]]:
        return [[other] for other in others]


class HoldOut(Resampling):
    """One split in each replicate."""

    kind: Literal["hold-out"] = "hold-out"
    share: float = Field(default=0.25, gt=0, lt=1)
    """The share of the patients that is tested."""

    def tests(self, data: Dataset, rng: np.random.Generator) -> Iterable[Masks]:
        target = data.target
        whose = np.arange(len(target)) if target.patient is None else np.unique(target.patient, return_inverse=True)[1]
        has_event = np.bincount(whose, target.event) > 0
        is_tested = np.zeros(has_event.size, dtype=bool)
        for alike in (has_event, ~has_event) if self.stratify else (~is_tested,):
            is_tested[rng.choice(np.flatnonzero(alike), round(self.share * alike.sum()), replace=False)] = True
        return [is_tested[whose]]

    @property
    def overlap(self) -> float:
        return self.share / (1 - self.share)
