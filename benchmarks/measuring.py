"""Timing, tables, and running a job in a process of its own."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from ctypes import CDLL, c_size_t, c_void_p
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

_MADV_POPULATE_WRITE = 23


def in_turns(jobs: Mapping[str, Callable[[], Any]], rounds: int = 15, calls: int = 1) -> dict[str, float]:
    """Each job's median microseconds for one call. They take turns, so that drift is shared."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            started = perf_counter()
            for _ in range(calls):
                job()
            times[name].append((perf_counter() - started) * 1e6 / calls)
    return {name: median(values) for name, values in times.items()}


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *([_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(ours: float, peers: Iterable[float | None]) -> str:
    """How many times faster we are than the fastest peer."""
    known = [peer for peer in peers if peer is not None]
    return f"{min(known) / ours:.1f}x" if known else "-"


def apart(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(job, *arguments).result()


def own_pages() -> None:
    """Copies the memory that a forked process shares with its parent. It would otherwise be copied on the clock."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access = line.split()[:2]
        if access == "rw-p":
            start, end = (int(address, 16) for address in span.split("-"))
            CDLL(None).madvise(c_void_p(start), c_size_t(end - start), _MADV_POPULATE_WRITE)


def resident_mib(field: str = "VmRSS") -> float:
    """`VmHWM` is the peak."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024
