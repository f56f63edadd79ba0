"""What every server needs around a compiler: the operator's settings, requests by kind, and metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any

import oc_backend as oc
from oc_backend.compiling import isolation
from oc_backend.compiling.settings import read_settings
from oc_backend.hosts.metrics import metrics


class Service:
    """One for each tokenizer in a process. One that only `validates` requests counts nothing but refusals."""

    def __init__(
        self, tokenizer: Any, size: int, eos_ids: Iterable[int] | None = None, validates: bool = False, **options: Any
    ) -> None:
        limits, defaults = read_settings()
        options = {"additional_properties": False, **defaults, **{k: v for k, v in options.items() if v is not None}}
        self.vocabulary = oc.Vocabulary.from_tokenizer(tokenizer, size, eos_ids)
        self.compiler = oc.Compiler(self.vocabulary, limits=limits, isolate=True, **options)
        self.validates = validates
        self.metrics = metrics()

    def compile(
        self, kind: str, spec: Any, is_wanted: Callable[[], bool] | None = None, **options: Any
    ) -> oc.Constraint:
        """A costly compile raises `isolation.Abandoned` once `is_wanted` says no."""
        started = perf_counter()
        token = isolation.is_wanted.set(is_wanted or isolation.is_wanted.get())
        try:
            constraint = self.compiler.compile(kind, spec, **options)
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
