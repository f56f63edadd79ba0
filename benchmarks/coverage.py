"""Replays labelled instances token by token through the masks, and counts the schemas that get each one right."""

from __future__ import annotations

import multiprocessing
from argparse import Namespace
from collections import Counter
from functools import cache, partial
from typing import Any

import oc_backend as oc
from benchmarks import cases, tokens
from benchmarks.cases import Case
from benchmarks.measuring import table
from oc_backend.frontends.json_schema.options import SERVED

_PASSED, _UNSOUND, _STRICT = "pass", "let an invalid instance through", "stop a valid one"
_REFUSED, _REFUSED_EMPTY = "refused, with a valid instance", "refused, with no instance"


@cache
def _compiler() -> oc.Compiler:
    return oc.Compiler(tokens.vocabulary())


def _gets_through(constraint: oc.Constraint, text: str, bitmask: Any) -> bool:
    guide, words = constraint.guide(), memoryview(bitmask[0])
    for token in [*tokens.encoding().encode_ordinary(text), tokens.LLAMA - 1]:
        guide.fill_bitmask(bitmask, 0)
        if not words[token >> 5] >> (token & 31) & 1:
            return False
        if not guide.advance(token):
            return False  # It has failed, and its row allows only the stop token.
    return True


def _verdict(options: dict[str, Any], case: Case) -> str:
    try:
        constraint = _compiler().json_schema(case.spec, **options)
    except oc.ConstraintError:
        return _REFUSED if case.texts else _PASSED if case.invalid else _REFUSED_EMPTY
    bitmask = oc.allocate_bitmask(1, tokens.LLAMA)
    if any(_gets_through(constraint, text, bitmask) for text in case.invalid):
        return _UNSOUND
    return _PASSED if all(_gets_through(constraint, text, bitmask) for text in case.texts) else _STRICT


def run(settings: Namespace) -> str:
    real = list(cases.labelled(settings.maskbench)) if settings.maskbench else cases.corpus("schemas")
    source = "MaskBench" if settings.maskbench else "the small corpus"
    jobs = [(source, real, {}), (f"{source}, with the servers' options", real, SERVED)]
    if settings.suite:
        jobs.append(("the JSON Schema Test Suite, draft 2020-12", list(cases.labelled(settings.suite)), {}))
    faults, rows = [_UNSOUND, _STRICT, _REFUSED, _REFUSED_EMPTY], []
    _compiler()
    with multiprocessing.get_context("fork").Pool() as pool:  # Nothing is timed, so it takes every core.
        for name, own, options in jobs:
            counts = Counter(pool.imap_unordered(partial(_verdict, options), own, chunksize=50))
            passed = f"{counts[_PASSED]:,} ({counts[_PASSED] / len(own):.1%})"
            rows.append([f"{len(own):,} from {name}", passed, *(counts[fault] for fault in faults)])
    return table(["cases", _PASSED, *faults], rows)
