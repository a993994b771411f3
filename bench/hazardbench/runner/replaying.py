"""One fit again, in this process, where a traceback or a debugger can reach it."""

from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from hazardbench import plugins
from hazardbench.methods import resolve, row_name
from hazardbench.runner import job, plan
from hazardbench.scenarios import make_replicate
from hazardbench.store.database import open_store
from hazardbench.store.packing import pack
from hazardbench.study import pick_one


def replay(
    directory: Path | str, scenario: str, replicate: int, method: str
) -> dict[str, tuple[str, dict[str, float]]]:
    """Each row's status and metrics, from the same data and today's code. Nothing is caught or stored."""
    with open_store(Path(directory)) as store:
        study = store.contents().study
    source, spec = pick_one(study.scenarios, scenario, "scenario"), pick_one(study.methods, method, "method")
    one = job.Job(plan.settings_of(study), source, "", "", replicate)
    for reference in one.settings.own_metrics:
        plugins.load(reference, study.folder)
    loaded = resolve(spec, study.folder)
    with threadpool_limits(1):
        data = make_replicate(source, study.seed, replicate, study.folder)
        fits = job.fit(one, loaded, data, alarm=lambda seconds: None)
    scores = job.score(replace(one, stored=pack(fits)), data).scores
    return {row_name(spec.name, suffix): row for suffix, row in scores.items()}
