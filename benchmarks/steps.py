"""Steps and first masks. Each backend has a process of its own, and keeps its caches from case to case.

A step is one mask and one advance. A first mask is compile, start and one mask. Cold is the first pass over a
constraint's texts, and warm the second. Figures cover the cases that every backend in the table gets through.
"""

from __future__ import annotations

import multiprocessing
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from time import perf_counter_ns
from typing import Any, NamedTuple

import numpy as np

import oc_backend as oc
from benchmarks import cases, tokens
from benchmarks.cases import Case
from benchmarks.measuring import ratio, table
from benchmarks.peers import BACKENDS, Starter

_PATIENCE_SECONDS = 30
_TURN = 20
_process: dict[str, Any] = {}


class Times(NamedTuple):
    first_mask: float
    cold: list[float]
    warm: list[float]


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
    _process.update(size=size, bitmask=bitmask, compile=BACKENDS[backend](size, bitmask))


def _time(case: Case) -> Times | None:
    texts = [tokens.encoding(_process["size"]).encode_ordinary(text) for text in case.texts]
    with suppress(Exception):  # Each peer refuses with types of its own.
        started = perf_counter_ns()
        start = _process["compile"](case.kind, case.spec)
        start()[0]()
        first_mask = (perf_counter_ns() - started) / 1000
        cold, warm = ([time for ids in texts for time in follow(start, ids, _process["bitmask"])] for _ in range(2))
        return Times(first_mask, cold, warm)
    return None


def measure(all_cases: Sequence[Case], backends: Sequence[str], size: int = tokens.LLAMA) -> dict[str, list[Any]]:
    tokens.text_tokens(size)
    results: dict[str, list[Any]] = {name: [] for name in backends}
    with ExitStack() as stack:

        def new_pool(name: str) -> Any:
            pool = stack.enter_context(multiprocessing.get_context("fork").Pool(1))
            pool.apply(_prepare, (name, size))
            return pool

        pools = {name: new_pool(name) for name in backends}
        for first in range(0, len(all_cases), _TURN):
            for name in backends:
                for case in all_cases[first : first + _TURN]:
                    try:
                        results[name].append(pools[name].apply_async(_time, (case,)).get(_PATIENCE_SECONDS))
                    except multiprocessing.TimeoutError:
                        pools[name].terminate()
                        pools[name] = new_pool(name)
                        results[name].append(None)
    return results


def _shared(results: dict[str, list[Any]]) -> dict[str, list[Times]]:
    kept = [all(row) for row in zip(*results.values(), strict=True)]
    return {name: [times for times, keep in zip(own, kept, strict=True) if keep] for name, own in results.items()}


def _summary(own: Sequence[Times]) -> dict[str, float]:
    cold, warm = (np.concatenate([times[part] for times in own]) for part in (1, 2))
    first = [times.first_mask for times in own]
    return {
        "step mean": float(cold.mean()),
        **{f"step p{rank}": float(np.percentile(cold, rank)) for rank in (50, 99)},
        "warm step mean": float(warm.mean()),
        **{f"first mask p{rank}": float(np.percentile(first, rank)) for rank in (50, 99)},
    }


def schemas(settings: Namespace) -> str:
    all_cases = cases.schemas(settings)
    shared = _shared(measure(all_cases, list(BACKENDS)))
    figures = {name: _summary(own) for name, own in shared.items()}
    if settings.plot:
        from benchmarks.plot import draw

        draw(figures, settings.plot)
    ours, *peers = figures.values()
    rows: list[list[Any]] = [[name, *own.values()] for name, own in figures.items()]
    rows.append(["oc over the best peer", *(ratio(ours[column], [peer[column] for peer in peers]) for column in ours)])
    source = f"MaskBench schemas (seed {settings.seed})" if settings.maskbench else "schemas of the small corpus"
    return f"{len(shared['oc'])} of {len(all_cases)} {source}, in µs:\n\n{table(['', *ours], rows)}"


def _compared(groups: dict[str, dict[str, list[Times]]], parts: Sequence[str] = ("step mean", "first mask p50")) -> str:
    header, rows = [""], []
    for label, results in groups.items():
        figures = {name: _summary(own) if own and all(own) else {} for name, own in results.items()}
        header, row = [""], list[Any]([label])
        for part in parts:
            times = [own.get(part) for own in figures.values()]
            header += [f"{part.removesuffix(' mean').removesuffix(' p50')}: oc", *list(figures)[1:], "ratio"]
            row += [*times, ratio(figures["oc"][part], times[1:])]
        rows.append(row)
    return f"In µs:\n\n{table(header, rows)}"


def grammars(settings: Namespace) -> str:
    words = [f"{a} {b} {number}" for a in ("red", "old", "tiny") for b in ("fox", "boat") for number in range(1000)]
    listed = [*cases.corpus("grammars"), Case("choice of 6,000", "choice", words, words[::600])]
    regexes = cases.corpus("regexes")
    results = measure([*listed, *regexes], ["oc", "llguidance", "xgrammar"])
    groups = {case.name: {name: own[at : at + 1] for name, own in results.items()} for at, case in enumerate(listed)}
    groups["ten regexes"] = {name: own[len(listed) :] for name, own in results.items()}
    return _compared(groups, ("step mean", "warm step mean", "first mask p50"))


def tools(settings: Namespace) -> str:
    groups = {}
    for count in (1, 20, 200):
        names = [f"search_{index}" for index in range(count)]
        results = measure([cases.tool_set(names), cases.tool_set([*names[:-1], "changed"])], ["oc", "xgrammar"])
        for at, state in enumerate(("cold", "one changed")):
            groups[f"{count}, {state}"] = {name: own[at : at + 1] for name, own in results.items()}
    return _compared(groups)


def vocabularies(settings: Namespace) -> str:
    sample, backends = cases.schemas(settings, min(settings.sample, 100)), ["oc", "llguidance", "GLRMask"]
    return _compared({f"{size:,} ids": _shared(measure(sample, backends, size)) for size in (32_000, 262_144)})
