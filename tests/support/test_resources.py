"""A container's share of the machine, as each version of control groups states it."""

import os

import pytest

from oc_backend.support import resources

GIB = 1 << 30
VERSION_1 = "4:memory:/pod/box\n2:cpu,cpuacct:/pod/box\n1:name=systemd:/"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 32 * GIB}, (3, 32)),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, (128, 1024)),
        ("0::/pod/box", {"pod/box/cpu.max": "max 100000", "pod/cpu.max": "4 1", "pod/box/memory.max": GIB}, (4, 1)),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": 800000, "cpu/cpu.cfs_period_us": 100000}, (8, 1024)),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, (128, 1024)),
        (VERSION_1, {"memory/pod/box/memory.limit_in_bytes": 2 * GIB}, (128, 2)),
        (None, {}, (128, 1024)),
    ],
)
def test_cores_and_memory(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 1024, "SC_PAGE_SIZE": GIB}.get)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (resources.cores(tmp_path), resources.memory_bytes(tmp_path) // GIB) == expected
