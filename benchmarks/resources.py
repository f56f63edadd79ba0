"""Memory held, time to start, and memory over a long run."""

from __future__ import annotations

import gc
import random
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ctypes import CDLL
from functools import partial
from importlib import import_module
from time import perf_counter, process_time
from typing import Any

import oc_backend as oc
from benchmarks import cases, tokens
from benchmarks.measuring import apart, in_turns, resident_mib, table
from benchmarks.peers import BACKENDS, modes
from benchmarks.steps import follow

_MEMORY_SECONDS = 20
_PRODUCTS = ("oc", "llguidance", "xgrammar", "GLRMask")


def _settled_mib() -> float:
    gc.collect()
    CDLL(None).malloc_trim(0)
    return resident_mib()


def _hold(backend: str, sample: list[cases.Case]) -> list[Any]:
    bitmask, held = oc.allocate_bitmask(1, tokens.LLAMA), []
    import_module(BACKENDS[backend].module)
    before = _settled_mib()
    compile_case = BACKENDS[backend].make(tokens.LLAMA, bitmask)
    prepared, deadline = _settled_mib(), process_time() + _MEMORY_SECONDS
    for case in sample:
        with suppress(Exception):
            if process_time() < deadline:
                held.append(compile_case(case.kind, case.spec))
                follow(held[-1], tokens.encoding().encode_ordinary("".join(case.texts[:1])), bitmask)
    after = _settled_mib()
    return [backend, len(held), prepared - before, after - prepared, after - before]


def memory(settings: Namespace) -> str:
    tokens.text_tokens()
    sample = cases.distinct_schemas(settings, 1000)
    rows = [apart(_hold, backend, sample) for backend in modes(*_PRODUCTS)]
    held = f"schemas compiled in {_MEMORY_SECONDS} CPU-seconds"
    return table(["", held, "vocabulary, MiB", "schemas and tables", "total"], rows)


def _preparing(backend: str) -> float:
    import_module(BACKENDS[backend].module)
    started = perf_counter()
    BACKENDS[backend].make(tokens.LLAMA, oc.allocate_bitmask(1, tokens.LLAMA))
    return (perf_counter() - started) * 1000


def startup(settings: Namespace) -> str:
    def process(*words: str, given: str = "") -> None:
        subprocess.run([sys.executable, *words], input=given.encode(), check=True, stdout=subprocess.DEVNULL)

    tokens.text_tokens()
    modules = {name: BACKENDS[name].module for name in _PRODUCTS}
    imports = in_turns({name: partial(process, "-c", f"import {module}") for name, module in modules.items()}, 5)
    command = in_turns(
        {"": partial(process, "-m", "oc_backend", "compile", "-", given=cases.corpus("schemas")[0].spec)}, 9
    )
    rows = [[name, imports[name] / 1000, apart(_preparing, name)] for name in _PRODUCTS]
    return (
        f"{table(['', 'start Python and import, ms', 'prepare the vocabulary, ms'], rows)}\n\n"
        f"`oc-backend compile` on a small schema takes {command[''] / 1000:.0f} ms, start-up included."
    )


def soak(settings: Namespace) -> str:
    vocabulary = tokens.vocabulary(32_000)
    small = oc.Compiler(vocabulary, limits=oc.Limits(cache_bytes=2 << 20, table_bytes=8 << 20))

    def work(first: int) -> int:
        rng, fresh, compared = random.Random(first), oc.Compiler(vocabulary), 0
        alive: list[tuple[Any, oc.Guide, list[int]]] = []
        for number in range(first, first + 2500):
            text = {"type": "string", "pattern": f"^k{number % 5000}[a-f]{{1,{number % 7 + 1}}}$"}
            schema = {"type": "object", "properties": {f"p{number}": {"items": text, "uniqueItems": True}}}
            alive = [*alive[-30:], (schema, small.json_schema(schema).guide(), [])]
            schema, guide, history = rng.choice(alive)
            for _ in range(3):
                history.append(int(rng.choice(guide.allowed_tokens())))
                assert guide.advance(history[-1])
            if number % 10 == 0:
                twin = fresh.json_schema(schema).guide()
                assert all(map(twin.advance, history))
                assert twin.allowed_tokens().tolist() == guide.allowed_tokens().tolist()
                compared += 1
        return compared

    rows, compared = [], 0
    with ThreadPoolExecutor(4) as threads:
        for done in range(0, 100_000, 20_000):
            compared += sum(threads.map(work, range(done, done + 20_000, 2500)))
            rows.append([done + 20_000, _settled_mib(), small.stats()["table_renewals"], compared])
    return table(["distinct constraints", "resident, MiB", "generations", "masks equal to a fresh compiler's"], rows)
