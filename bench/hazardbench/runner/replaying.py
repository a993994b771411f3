"""One fit again, in this process, where a traceback or a debugger can reach it."""

from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from hazardbench import bridge
from hazardbench.evaluation.pipeline import Fitter
from hazardbench.learners import resolve
from hazardbench.runner import job, plan
from hazardbench.scenarios import make_replicate
from hazardbench.store.database import Record, open_store
from hazardbench.study import pick_one


def replay(directory: Path | str, scenario: str, replicate: int, method: str) -> Record:
    """The same data, fitted with today's code. Nothing is caught or stored."""
    with open_store(Path(directory)) as store:
        study = store.contents().study
    source, spec = pick_one(study.scenarios, scenario, "scenario"), pick_one(study.methods, method, "method")
    one = job.Job(plan.settings_of(study), source, "", spec, "", replicate)
    with threadpool_limits(1), bridge.echoing():
        drawn = make_replicate(source, study.seed, replicate, study.folder)
        fitter = Fitter(drawn.data, one.settings.wanted)
        fitted = job.fit(one, resolve(spec, study.folder), drawn, fitter, alarm=lambda seconds: None)
    return job.scored(replace(one, stored=fitted), drawn)
