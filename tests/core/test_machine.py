"""Limits on the process's own cgroup, in files laid out as the kernel's are."""

import pytest

from tfddpg.core import machine

LAYOUTS = {
    "a container": ("0::/", {"memory.max": 1000, "cpu.max": "150000 100000"}),
    "a job, above the process's group": (
        "0::/slurm/job_7/task_0",
        {
            "slurm/job_7/task_0/memory.max": "max",
            "slurm/job_7/task_0/cpu.max": "max 100000",
            "slurm/job_7/memory.max": 1000,
            "slurm/job_7/cpu.max": "200000 100000",
            "slurm/memory.max": 5000,
            "slurm/job_8/memory.max": 10,
        },
    ),
    "version 1": (
        "4:memory:/job\n3:cpu,cpuacct:/job\n0::/",
        {
            "memory/job/memory.limit_in_bytes": 1000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": 20000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 10000,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 10000,
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_on_the_way_up_counts(layout, tmp_path, monkeypatch):
    own, files = LAYOUTS[layout]
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "own_cores", lambda: list(range(64)))
    assert (machine.memory_budget(), machine.core_count()) == (900, 2)
    (tmp_path / "own").unlink()
    assert machine.memory_budget() > 10**8 and machine.core_count() == 64
