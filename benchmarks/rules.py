"""What stateful rules add to a step, and what binding an import costs."""

from __future__ import annotations

import json
import random
from argparse import Namespace
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from statistics import mean, median
from typing import Any, NamedTuple

import oc_backend as oc
from benchmarks import substrings, tokens
from benchmarks.measuring import in_turns, ratio, table
from benchmarks.steps import follow

_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}


class _Case(NamedTuple):
    label: str
    schema: dict[str, Any]
    value: Any
    data: dict[str, Any] | None = None  # of its imports


def _record(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _list(items: Any, **keywords: Any) -> dict[str, Any]:
    return {"type": "array", "items": items, **keywords}


def _under(schema: dict[str, Any], **rules: str) -> dict[str, Any]:
    return {**schema, "x-oc": rules}


def _plain(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _plain(value) for key, value in schema.items() if key not in ("x-oc", "uniqueItems")}


def _unique_cases(rng: random.Random, names: list[str]) -> Iterator[_Case]:
    numbers = rng.sample(range(10**7), 10_000)
    for kind, items, pool in (("strings", _STRING, names), ("integers", _INTEGER, numbers)):
        for count in (10, 10_000):
            yield _Case(f"{count:,} unique {kind}", _list(items, uniqueItems=True), pool[:count])
    yield _Case("10 unique items of an enum", _list({"enum": names[:12]}, uniqueItems=True), names[:10])
    rows = [{"id": name, "why": " ".join(rng.sample(names, 3))} for name in names[:1000]]
    yield _Case("`uniqueBy`, 1,000 items", _under(_list(_record(id=_STRING, why=_STRING)), uniqueBy="id"), rows)
    ranking = _under(_list(_record(id=_under(_STRING, memberOf="x"), why=_STRING), minItems=50), uniqueBy="id")
    yield _Case("a ranking of 50", ranking, rows[:50], {"x": names[:50]})


def _pair_cases(rng: random.Random, names: list[str]) -> Iterator[_Case]:
    for rule, argument, shift in (
        ("equal", "a", 0),
        ("notEqual", "a", 1),
        ("memberOf", "x", 1),
        ("notMemberOf", "x", 1000),
    ):
        schema = _list(_record(a=_STRING, b=_under(_STRING, **{rule: argument})))
        value = [{"a": names[index], "b": names[index + shift]} for index in range(50)]
        yield _Case(f"`{rule}`", schema, value, {"x": names[:1000]})
    days = [date(2020, 1, 1) + timedelta(rng.randrange(4000)) for _ in range(100)]
    pools: tuple[tuple[str, dict[str, str], list[Any]], ...] = (
        ("integers", _INTEGER, rng.sample(range(10**5), 100)),
        ("numbers", {"type": "number"}, [cents / 100 for cents in rng.sample(range(10**5), 100)]),
        ("dates", {"type": "string", "format": "date"}, [day.isoformat() for day in days]),
    )
    for kind, schema, pool in pools:
        value = [dict(zip("ab", sorted(pool[at : at + 2]), strict=True)) for at in range(0, 100, 2)]
        yield _Case(f"`atLeast` on {kind}", _list(_record(a=schema, b=_under(schema, atLeast="a"))), value)


def _graph(rng: random.Random, ids: list[str]) -> _Case:
    edge = _record(source=_under(_STRING, refersTo="node"), target=_under(_STRING, refersTo="node", notEqual="source"))
    schema = _record(nodes=_list(_record(id=_under(_STRING, defines="node"))), edges=_list(edge))
    edges = [dict(zip(("source", "target"), rng.sample(ids, 2), strict=True)) for _ in ids]
    return _Case(
        f"a graph of {len(ids):,} ids and edges", schema, {"nodes": [{"id": id_} for id_ in ids], "edges": edges}
    )


def _quotes(rng: random.Random, size: int) -> _Case:
    words = substrings.words_of(size)
    starts = [rng.randrange(len(words) - 30) for _ in range(20)]
    value = [{"quote": "".join(words[at : at + 30]).strip()} for at in starts]
    schema = _list(_record(quote=_under(_STRING, quoteOf="x")))
    return _Case(f"`quoteOf`, {size // 1000:,} KB", schema, value, {"x": ["".join(words)]})


def _steps(constraint: oc.Constraint, ids: list[int]) -> tuple[float, float]:
    """The mean step of a constraint's first output, and of later ones."""
    bitmask = oc.allocate_bitmask(1, tokens.LLAMA)

    def start() -> Any:
        guide = constraint.guide()
        return partial(guide.fill_bitmask, bitmask, 0), guide.advance

    first, *later = (mean(follow(start, ids, bitmask)) for _ in range(4))
    return first, median(later)


def _step_table(compiler: oc.Compiler, cases: list[_Case]) -> str:
    rows = []
    for label, schema, value, data in cases:
        ids, imports = tokens.encoding().encode_ordinary(json.dumps(value)), data and {"data": data}
        _, without = _steps(compiler.json_schema(_plain(schema)), ids)
        _steps(compiler.json_schema({**schema, "title": "builds the shared tables"}, imports=imports), ids)
        first, under = _steps(compiler.json_schema(schema, imports=imports), ids)
        rows.append([label, without, under, f"{under / without:.1f}x", first])
    return table(["mean step, µs", "without the rule", "with it", "cost", "in the first output"], rows)


def _binding_table(compiler: oc.Compiler, names: list[str]) -> str:
    bitmask = oc.allocate_bitmask(1, tokens.LLAMA)
    peer = substrings.roomy_llguidance(tokens.LLAMA, bitmask)

    def bind(rule: str, values: list[str]) -> None:
        schema = _record(a=_under(_STRING, **{rule: "x"}))
        compiler.json_schema(schema, imports={"data": {"x": values}}).guide().fill_bitmask(bitmask, 0)

    def compile_substring(text: str) -> None:
        peer("grammar", f"start: %regex {json.dumps({'substring_chars': text})}")()[0]()

    rows: list[list[Any]] = []
    for size in (50_000, 500_000, 5_000_000):
        text = "".join(substrings.words_of(size))
        jobs = {"oc": partial(bind, "quoteOf", [text]), "llguidance": partial(compile_substring, text)}
        ours, theirs = (time / 1000 for time in in_turns(jobs, 5 if size < 10**5 else 1).values())
        rows.append([f"`quoteOf`, {size // 1000:,} KB", ours, theirs, ratio(ours, [theirs])])
    for rule in ("memberOf", "notMemberOf"):
        (ours,) = in_turns({"oc": partial(bind, rule, names)}, 5).values()
        rows.append([f"`{rule}`, {len(names):,} strings", ours / 1000, None, "-"])
    return table(["new import to first mask, ms", "oc", "llguidance's substring", "speed-up"], rows)


def _names(rng: random.Random) -> list[str]:
    words = [token.decode().strip() for token in tokens.text_tokens()[1000:30_000] if token.strip().isalpha()]
    return list(dict.fromkeys(" ".join(rng.choices(words, k=3)) for _ in range(100_100)))[:100_000]


def _cases(rng: random.Random, names: list[str]) -> list[_Case]:
    graphs = [_graph(rng, names[:count]) for count in (20, 10_000)]
    quotes = [_quotes(rng, size) for size in (50_000, 1_000_000)]
    return [*_unique_cases(rng, names), *_pair_cases(rng, names), *graphs, *quotes]


def run(settings: Namespace) -> str:
    rng, compiler = random.Random(settings.seed), oc.Compiler(tokens.vocabulary())
    names = _names(rng)
    return f"{_step_table(compiler, _cases(rng, names))}\n\n{_binding_table(compiler, names)}"
