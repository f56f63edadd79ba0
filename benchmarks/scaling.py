"""How cost grows with size, and what the costliest constraints take. The inputs are those of the tests."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any

import oc_backend as oc
from benchmarks import tokens
from benchmarks.measuring import apart, resident_mib, table

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
_CONDITIONS = {"tagged": 500, "named": 500, "closed": 10, "pairs": 40, "pairs with one key": 40, "anchored patterns": 8}
_USUAL_CONDITIONS = 20
_FLAT = {
    "right recursion on `earley`": ("earley", 'root ::= " a" root | "(" root ")" | "."', " a"),
    "nesting on `earley`": ("earley", 'root ::= " a" root " b" | "."', " a"),
    "nesting on `lalr`": ("lalr", 'root ::= " a" root " b" | "."', " a"),
}


def _through(constraint: oc.Constraint, ids: list[int]) -> None:
    guide, bitmask = constraint.guide(), oc.allocate_bitmask(1, tokens.LLAMA)
    for token in ids:
        guide.fill_bitmask(bitmask, 0)
        assert guide.advance(token)


def _large(make: Callable[[float], Any], scale: float) -> list[float]:
    kind, spec, text = make(scale)
    import_module("numpy")  # The first bitmask would, on the clock.
    compiler, ids, before = oc.Compiler(tokens.vocabulary()), tokens.encoding().encode_ordinary(text), resident_mib()
    started = perf_counter()
    _through(compiler.compile(kind, spec), ids)
    return [(perf_counter() - started) * 1000, resident_mib("VmHWM") - before]


def _per_token(machine: str, grammar: str, unit: str, count: int) -> float:
    constraint = oc.Compiler(tokens.vocabulary()).grammar(grammar)._on(machine)
    assert constraint is not None
    ids = tokens.encoding().encode_ordinary(unit) * count
    _through(constraint, ids[:3])
    started = perf_counter()
    _through(constraint, ids)
    return (perf_counter() - started) * 1e6 / count


def growth(settings: Namespace) -> str:
    tokens.text_tokens()
    flat = [[name, *(apart(_per_token, *given, 10**power) for power in (3, 4, 5))] for name, given in _FLAT.items()]
    rows = []
    for make in import_module("large").ALL:
        (small, _), (usual, peak), (large, _) = (apart(_large, make, scale) for scale in (0.1, 1, 10))
        rows.append([make.__name__.replace("_", " "), small, usual, large, peak])
    header = ["compile and generate", "a tenth, ms", "full size", "ten times", "MiB at full size"]
    return f"{table(['µs a token, over so many', '1,000', '10,000', '100,000'], flat)}\n\n{table(header, rows)}"


def _hostile(make: Callable[[], Any]) -> list[Any]:
    compiler, given, bitmask = oc.Compiler(tokens.vocabulary()), make(), oc.allocate_bitmask(1, tokens.LLAMA)
    before, started = resident_mib(), perf_counter()
    try:
        guide = compiler.compile(*given).guide()
        guide.fill_bitmask(bitmask, 0)
        outcome = "compiles" if guide.error is None else "its guide fails"
    except oc.ConstraintError as error:
        outcome = f"refused: {error.cause}"
    return [make.__name__.replace("_", " "), outcome, (perf_counter() - started) * 1000, resident_mib("VmHWM") - before]


def hostile(settings: Namespace) -> str:
    tokens.text_tokens()
    return table(["", "outcome", "ms", "peak MiB"], [apart(_hostile, make) for make in import_module("hostile").ALL])


def _milliseconds(schema: Any, **options: Any) -> float:
    text, times = json.dumps(schema), []
    for _ in range(3):
        compiler, started = oc.Compiler(), thread_time()
        compiler.json_schema(text, **options)
        times.append((thread_time() - started) * 1000)
    return min(times)


def conditions(settings: Namespace) -> str:
    inputs = import_module("conditional")
    jobs = [(name, make, _CONDITIONS.get(name, _USUAL_CONDITIONS), False) for name, (make, *_) in inputs.MANY.items()]
    jobs.append(("unanchored patterns, with `narrow`", lambda count: inputs.patterns(count, "k{}_"), 8, True))
    rows = []
    for name, make, count, narrow in jobs:
        small, large = (_milliseconds(make(size), narrow=narrow) for size in (count, 10 * count))
        rows.append([name, count, small, large, large / small])
    return table(["conditions", "count", "ms", "ms at ten times the count", "ratio"], rows)
