"""The hardware and the versions that a run measured."""

import platform
from importlib.metadata import version

import joblib
import llvmlite.binding as llvm
import psutil
from threadpoolctl import threadpool_info

from speed.peers import Peers
from speed.timing import Row


def describe(peers: Peers) -> list[Row]:
    blas = {f"{one['internal_api']} {one['version']}, {one.get('architecture')} kernels"
            for one in threadpool_info() if one["user_api"] == "blas"}  # fmt: skip
    ours = ("hazardbench", "numpy", "scipy", "numba", "pandas")
    facts = {
        "processor": f"{platform.machine()} {llvm.get_host_cpu_name()}, {joblib.cpu_count()} cores",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "BLAS": "; ".join(sorted(blas)),
        "ours": ", ".join(f"{name} {version(name)}" for name in ours),
        "peers": ", ".join(f"{name} {peers.versions.get(name, '(not timed)')}" for name in peers.interpreters),
    }
    return [{"what": what, "value": value} for what, value in facts.items()]
