import pytest

from hazardbench.study import limits

MIB = 2**20
NO_LIMIT_IN_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("own", "files", "variables"),
    [
        ("0::/", {"memory.max": 64 * MIB}, {}),
        ("0::/slurm/job/step", {"slurm/job/memory.max": 64 * MIB, "slurm/job/step/memory.max": "max"}, {}),
        ("4:memory:/docker/abc\n3:cpu:/", {"memory/memory.limit_in_bytes": 64 * MIB}, {}),
        (
            "3:cpu:/other\n4:memory:/slurm/job\n0::/",
            {
                "memory/memory.limit_in_bytes": NO_LIMIT_IN_V1,
                "memory/slurm/job/memory.limit_in_bytes": 64 * MIB,
                "memory/other/memory.limit_in_bytes": MIB,
            },
            {"SLURM_MEM_PER_NODE": "0"},
        ),
        ("", {}, {"SLURM_MEM_PER_NODE": "64"}),
        ("", {}, {"SLURM_MEM_PER_CPU": "16", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_a_jobs_share_of_the_memory_is_seen(tmp_path, monkeypatch, own, files, variables):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert limits.memory() == 64 * MIB
