"""What every server needs around a compiler: the operator's settings, requests by kind, and metrics."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from time import perf_counter
from typing import Any

import oc_backend as oc
from oc_backend import isolation, sources
from oc_backend.frontends.json_schema.options import OPTION_NAMES
from oc_backend.hosts.metrics import metrics

SETTINGS = "OC_SETTINGS"


def read_settings() -> tuple[oc.Limits, dict[str, Any]]:
    """The limits and the default options in the operator's JSON object."""
    limit_names = [field.name for field in fields(oc.Limits)]
    try:
        given = json.loads(os.environ.get(SETTINGS) or "{}")
        if not isinstance(given, dict):
            raise ValueError("expected a JSON object")
        for name in given.keys() - {*limit_names, *OPTION_NAMES}:
            raise ValueError(f"unknown setting {name!r}; use {', '.join([*OPTION_NAMES, *limit_names])}")
        limits = oc.Limits(**{name: value for name, value in given.items() if name in limit_names})
    except ValueError as error:
        raise ValueError(f"{SETTINGS}: {error}") from None
    return limits, {name: value for name, value in given.items() if name in OPTION_NAMES}


def compile_request(compiler: oc.Compiler, kind: str, spec: Any, **options: Any) -> oc.Constraint:
    """`kind` names a method of the compiler, or is "json_object". A choice may be JSON text."""
    if kind == "json_object":
        return compiler.json_schema('{"type":"object"}', **options)
    if kind == "choice":
        return compiler.choice(sources.parse(spec, compiler.limits) if isinstance(spec, str) else spec)
    constraint: oc.Constraint = compiler.regex(spec) if kind == "regex" else getattr(compiler, kind)(spec, **options)
    return constraint


class Service:
    """One for each tokenizer in a process. One that only `validates` requests counts their refusals and nothing else."""

    def __init__(
        self, tokenizer: Any, size: int, eos_ids: Iterable[int] | None = None, validates: bool = False, **options: Any
    ) -> None:
        limits, defaults = read_settings()
        options = {"additional_properties": False, **defaults, **{k: v for k, v in options.items() if v is not None}}
        self.vocabulary = oc.Vocabulary.from_tokenizer(tokenizer, size, eos_ids)
        self.compiler = oc.Compiler(self.vocabulary, limits=limits, isolate=True, **options)
        self.compiler.json_schema("true")  # Bad options stop the server now, and not each request later.
        self.validates = validates
        self.metrics = metrics()

    def compile(self, kind: str, spec: Any, is_wanted: Callable[[], bool] | None = None, **options: Any) -> oc.Constraint:
        """A costly compile raises `isolation.Abandoned` once `is_wanted` says no."""
        started = perf_counter()
        token = isolation.is_wanted.set(is_wanted or isolation.is_wanted.get())
        try:
            constraint = compile_request(self.compiler, kind, spec, **options)
        except oc.ConstraintError as error:
            self.metrics.refusals.labels(error.cause).inc()
            raise
        finally:
            isolation.is_wanted.reset(token)
        if not self.validates:
            self.metrics.compiled(constraint.tier, perf_counter() - started, self.compiler.stats())
        return constraint

    def fill(self, guides: Sequence[oc.Guide | None], bitmask: Any, drafts: Any = None, starts: Any = None) -> None:
        started = perf_counter()
        oc.fill_bitmasks(guides, bitmask, drafts, starts=starts)
        self.metrics.filled(perf_counter() - started)

    def why_refused(self, guide: oc.Guide) -> str:
        """Count a token that ends its request as an error, and name the cause without any of the request's text."""
        cause = guide.error.cause if guide.error else "refused"
        self.metrics.failures.labels(cause).inc()
        return guide.error.detail if guide.error else "the sampled token was not allowed"
