"""The cores and memory that this process may use. In a container, those are not the machine's."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")


def cores(root: Path = ROOT) -> int:
    found = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        found += [math.ceil(quota / period) for quota, period in _limits(root, "cpu", files)]
    return min(found)


def memory_bytes(root: Path = ROOT) -> int:
    found = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory.limit_in_bytes"):
        found += [limit for (limit,) in _limits(root, "memory", [name])]
    return min(found)


def _limits(root: Path, controller: str, files: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for each control group that sets them: ours, and those around it."""
    for folder in _groups(root, controller):
        with suppress(OSError, ValueError):  # No limit is a missing file, "max" or -1.
            numbers = [int(word) for name in files for word in (folder / name).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _groups(root: Path, controller: str) -> Iterator[Path]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # Version 2 has one tree for all.
                mount, group = root / "sys/fs/cgroup" / (controllers and controller), Path(path.lstrip("/"))
                yield from (mount / each for each in (group, *group.parents))
