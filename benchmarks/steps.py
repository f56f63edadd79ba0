"""Steps and first masks. Each backend has a process of its own, and keeps its caches from case to case.

A step is one mask and one advance. A first mask is compile, start and one mask. Cold is the first pass over a
constraint's texts, and warm the second. Figures cover the cases that no backend in the table drops.
"""

from __future__ import annotations

import gc
import multiprocessing
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from enum import Enum
from importlib import import_module
from statistics import median
from time import perf_counter_ns
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import oc_backend as oc
from benchmarks import cases, tokens
from benchmarks.cases import Case
from benchmarks.measuring import own_pages, ratio, table
from benchmarks.peers import BACKENDS, Starter, modes

_PATIENCE_SECONDS = 5  # for a first mask; its steps get ten times that
_TURN = 20
_ROUNDS = 3  # of fresh processes, where a first mask is that of one constraint
_FIRST_SCHEMAS = 8
_process: dict[str, Any] = {}


class Times(NamedTuple):
    first_mask: float
    cold: list[float]
    warm: list[float]


class Dropped(Enum):
    """Why a backend has no times for a case."""

    REFUSED = "refused the schema"
    STOPPED = "stopped a valid text"
    SLOW = f"took over {_PATIENCE_SECONDS} s to a first mask, or {10 * _PATIENCE_SECONDS} s more"


Results: TypeAlias = dict[str, list[Times | Dropped]]  # for each backend, of each case
Figures: TypeAlias = dict[str, float]


def follow(start: Starter, ids: Sequence[int], bitmask: Any) -> list[float]:
    fill, advance = start()
    times = []
    for token in ids:
        started = perf_counter_ns()
        fill()
        filled = perf_counter_ns()
        if not bitmask[0, token >> 5] >> (token & 31) & 1:
            raise ValueError("a valid text was refused")
        checked = perf_counter_ns()
        advance(token)
        times.append((perf_counter_ns() - checked + filled - started) / 1000)
    return times


def _prepare(backend: str, size: int) -> None:
    bitmask = oc.allocate_bitmask(1, size)
    own_pages()
    _process.update(size=size, bitmask=bitmask, compile=BACKENDS[backend].make(size, bitmask))


def _first_mask(case: Case) -> float | Dropped:
    _process.pop("start", None)
    try:
        started = perf_counter_ns()
        start = _process["start"] = _process["compile"](case.kind, case.spec)
        start()[0]()
        return (perf_counter_ns() - started) / 1000
    except Exception:  # Each peer refuses with types of its own.
        return Dropped.REFUSED


def _steps(texts: Sequence[str]) -> list[list[float]] | Dropped:
    """The cold and the warm steps, on the constraint that was compiled last."""
    outputs = [tokens.encoding(_process["size"]).encode_ordinary(text) for text in texts]
    start, bitmask = _process["start"], _process["bitmask"]
    try:
        return [[time for ids in outputs for time in follow(start, ids, bitmask)] for _ in range(2)]
    except Exception:
        return Dropped.STOPPED


def _time(pool: Any, case: Case) -> Times | Dropped:
    try:
        first_mask = pool.apply_async(_first_mask, (case,)).get(_PATIENCE_SECONDS)
        if isinstance(first_mask, Dropped):
            return first_mask
        steps = pool.apply_async(_steps, (case.texts,)).get(10 * _PATIENCE_SECONDS)
    except multiprocessing.TimeoutError:
        return Dropped.SLOW
    return steps if isinstance(steps, Dropped) else Times(first_mask, *steps)


def measure(all_cases: Sequence[Case], backends: Sequence[str], size: int = tokens.LLAMA) -> Results:
    tokens.text_tokens(size)
    for name in backends:
        import_module(BACKENDS[name].module)  # Once here, and not in each process.
    gc.freeze()  # A collection in one backend's process would otherwise go through the others' modules.
    results: Results = {name: [] for name in backends}
    with ExitStack() as stack:

        def new_pool(name: str) -> Any:
            pool = stack.enter_context(multiprocessing.get_context("fork").Pool(1))
            pool.apply(_prepare, (name, size))
            return pool

        pools = {name: new_pool(name) for name in backends}
        for first in range(0, len(all_cases), _TURN):
            for name in backends:
                for case in all_cases[first : first + _TURN]:
                    results[name].append(_time(pools[name], _without_texts(case) if BACKENDS[name].is_lazy else case))
                    if results[name][-1] is Dropped.SLOW:
                        pools[name].terminate()
                        pools[name] = new_pool(name)
    return results


def _without_texts(case: Case) -> Case:
    return case._replace(texts=[])


def _steadied(all_cases: Sequence[Case], backends: Sequence[str]) -> Results:
    """As `measure`, with each first mask the median of several fresh processes."""
    results = measure(all_cases, backends)
    others = [measure(list(map(_without_texts, all_cases)), backends) for _ in range(_ROUNDS - 1)]
    for name, own in results.items():
        for at, times in enumerate(own):
            if isinstance(times, Times):
                rounds = [times, *(other[name][at] for other in others)]
                own[at] = times._replace(first_mask=median(each[0] for each in rounds if isinstance(each, Times)))
    return results


def _part(results: Results, start: int, stop: int | None) -> Results:
    return {name: own[start:stop] for name, own in results.items()}


def _shared(results: Results) -> Results:
    kept = [all(isinstance(times, Times) for times in row) for row in zip(*results.values(), strict=True)]
    return {name: [times for times, keep in zip(own, kept, strict=True) if keep] for name, own in results.items()}


def _figures(own: Sequence[Times | Dropped]) -> Figures:
    """There are none if a case was dropped."""
    timed = [times for times in own if isinstance(times, Times)]
    if not timed or len(timed) < len(own):
        return {}
    figures = {}
    if cold := [time for times in timed for time in times.cold]:
        figures["step mean"] = float(np.mean(cold))
        figures |= {f"step p{rank}": float(np.percentile(cold, rank)) for rank in (50, 99)}
        figures["warm step mean"] = float(np.mean([time for times in timed for time in times.warm]))
    first = [times.first_mask for times in timed]
    return figures | {f"first mask p{rank}": float(np.percentile(first, rank)) for rank in (50, 99)}


def schemas(settings: Namespace) -> str:
    all_cases = cases.schemas(settings)
    results = measure(all_cases, list(BACKENDS))
    shared = _shared(results)
    figures = {name: _figures(own) for name, own in shared.items()}
    if settings.plot:
        from benchmarks.plot import draw

        draw({name: own for name, own in figures.items() if name != "oc, library defaults"}, settings.plot)
    ours, peers = figures["oc"], [own for name, own in figures.items() if BACKENDS[name].module != "oc_backend"]
    rows: list[list[Any]] = [[name, *map(own.get, ours)] for name, own in figures.items()]
    rows.append(["oc over the best peer", *(ratio(ours[part], [peer.get(part) for peer in peers]) for part in ours)])
    counts = {name: Counter(each for each in own if isinstance(each, Dropped)) for name, own in results.items()}
    dropped = [[name, *(count[why] for why in Dropped)] for name, count in counts.items()]
    source = f"MaskBench schemas (seed {settings.seed})" if settings.maskbench else "schemas of the small corpus"
    return (
        f"The {len(shared['oc'])} of {len(all_cases)} {source} that no backend dropped, in µs:\n\n"
        f"{table(['', *ours], rows)}\n\n{table(['dropped, as it', *(why.value for why in Dropped)], dropped)}"
    )


def _compared(groups: dict[str, Results], parts: Sequence[str] = ("step mean", "first mask p50")) -> str:
    """A table for each part, with a row for each group and a column for each backend that has such a figure."""
    rows = {label: {name: _figures(own) for name, own in results.items()} for label, results in groups.items()}
    tables = []
    for part in parts:
        names = [name for name in BACKENDS if any(part in row.get(name, ()) for row in rows.values())]
        times = {label: [row[name].get(part) for name in names] for label, row in rows.items()}
        lines = [[label, *row, ratio(rows[label]["oc"][part], row[1:])] for label, row in times.items()]
        tables.append(table([f"{part.removesuffix(' p50')}, µs", *names, "ratio"], lines))
    return "\n\n".join(tables)


def grammars(settings: Namespace) -> str:
    words = [f"{a} {b} {number}" for a in ("red", "old", "tiny") for b in ("fox", "boat") for number in range(1000)]
    listed = [*cases.corpus("grammars"), Case("choice of 6,000", "choice", words, words[::600])]
    listed.append(Case("choice of 3", "choice", ["positive", "negative", "neutral"], ["negative", "neutral"]))
    results = _steadied([*listed, *cases.corpus("regexes")], modes("oc", "llguidance", "xgrammar", "GLRMask"))
    groups = {case.name: _part(results, at, at + 1) for at, case in enumerate(listed)}
    groups["ten regexes"] = _part(results, len(listed), None)
    return _compared(groups, ("step mean", "warm step mean", "first mask p50"))


def tools(settings: Namespace) -> str:
    groups = {}
    for count in (1, 20, 200):
        names = [f"search_{index}" for index in range(count)]
        results = _steadied([cases.tool_set(names), cases.tool_set([*names[:-1], "changed"])], modes("oc", "xgrammar"))
        for at, state in enumerate(("cold", "one changed")):
            groups[f"{count}, {state}"] = _part(results, at, at + 1)
    return _compared(groups)


def vocabularies(settings: Namespace) -> str:
    sample, backends = cases.schemas(settings, min(settings.sample, 100)), modes("oc", "llguidance", "GLRMask")
    groups = {f"{size:,} ids": _shared(measure(sample, backends, size)) for size in (32_000, 262_144)}
    groups["a process's first eight schemas"] = _shared(measure(sample[:_FIRST_SCHEMAS], backends))
    return _compared(groups)
