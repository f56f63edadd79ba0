"""What stateful rules add to a step, and what binding an import costs."""

from __future__ import annotations

import json
import random
from argparse import Namespace
from functools import partial
from statistics import mean, median
from typing import Any

import oc_backend as oc
from benchmarks import tokens
from benchmarks.measuring import in_turns, table
from benchmarks.steps import follow

_PAIR = {
    "type": "object",
    "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
    "additionalProperties": False,
}


def _relation(operator: str, path: str) -> dict[str, Any]:
    relation = {"targetProperty": "b", "operator": operator, ("import" if "ember" in operator else "capture"): "x"}
    captures = [{"name": "x", "sourceProperty": "a"}]
    return {"version": 1, "objects": [{"schemaPath": path, "captures": captures, "relations": [relation]}]}


def _step(constraint: oc.Constraint, value: Any) -> float:
    bitmask, ids = oc.allocate_bitmask(1, tokens.LLAMA), tokens.encoding().encode_ordinary(json.dumps(value))

    def start() -> Any:
        guide = constraint.guide()
        return partial(guide.fill_bitmask, bitmask, 0), guide.advance

    return median(mean(follow(start, ids, bitmask)) for _ in range(5))


def run(settings: Namespace) -> str:
    rng, compiler = random.Random(settings.seed), oc.Compiler(tokens.vocabulary())
    words = [token.decode().strip() for token in tokens.text_tokens()[1000:30_000] if token.strip().isalpha()]
    names = list(dict.fromkeys(" ".join(rng.choices(words, k=3)) for _ in range(100_100)))[:100_000]
    numbers = rng.sample(range(10**7), 10_000)
    rows = []

    def add(label: str, plain: Any, ruled: oc.Constraint, value: Any) -> None:
        without, under = _step(compiler.json_schema(plain), value), _step(ruled, value)
        rows.append([label, without, under, f"{under / without:.1f}x"])

    for kind, items, pool in (("strings", {"type": "string"}, names), ("integers", {"type": "integer"}, numbers)):
        for count in (10, 10_000):
            array = {"type": "array", "items": items}
            add(f"{count:,} unique {kind}", array, compiler.json_schema({**array, "uniqueItems": True}), pool[:count])
    array = {"type": "array", "items": {"enum": names[:12]}}
    add("unique items of an enum", array, compiler.json_schema({**array, "uniqueItems": True}), names[:10])
    array, imports = {"type": "array", "items": _PAIR}, {"data": {"x": names[:1000]}}
    for operator, first in (("equal", 0), ("notEqual", 1), ("memberOf", 1), ("notMemberOf", 1000)):
        value = [{"a": names[index], "b": names[index + first]} for index in range(50)]
        add(operator, array, compiler.json_schema(array, _relation(operator, "$[*]"), imports), value)
    text, imports = json.dumps(names), {"data": {"x": names}}
    jobs = {
        name: partial(compiler.json_schema, _PAIR, _relation(name, "$"), imports)
        for name in ("memberOf", "notMemberOf")
    }
    times = in_turns({"baseline": lambda: sorted(json.loads(text)), **jobs}, 7)
    binding = ", and ".join(f"{times[name] / 1000:.0f} ms for `{name}`" for name in jobs)
    return (
        f"{table(['mean step, µs', 'without the rule', 'with it', 'cost'], rows)}\n\n"
        f"Binding 100,000 strings takes {binding}. "
        f"`json.loads` and `sorted` take {times['baseline'] / 1000:.0f} ms on them."
    )
