"""What every server needs around a compiler: the operator's settings, requests by kind, metrics and the log."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextvars import copy_context
from copy import copy
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

import oc_backend as oc
from oc_backend.compiling import isolation
from oc_backend.compiling.settings import read_finish, read_settings
from oc_backend.core.api.compact.sender import Sender
from oc_backend.frontends.json_schema.options import SERVED
from oc_backend.hosts.metrics import metrics
from oc_backend.hosts.scouts import Scouts
from oc_backend.hosts.shelf import find_shelf

T = TypeVar("T")
_threads = isolation.compile_threads()


async def aside(work: Callable[[], T]) -> T:
    """Do work that compiles on another thread. Its compile processes end if the caller is cancelled."""
    gone, context = Event(), copy_context()
    context.run(isolation.is_wanted.set, lambda: not gone.is_set())
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, context.run, work)
    finally:
        gone.set()


class Service:
    """One for each tokenizer in a process. One that only `validates` requests counts nothing but refusals."""

    def __init__(
        self,
        tokenizer: Any,
        size: int,
        eos_ids: Iterable[int] | None = None,
        validates: bool = False,
        logger: logging.Logger | None = None,
        **options: Any,
    ) -> None:
        limits, defaults = read_settings()
        options = {**SERVED, **defaults, **{k: v for k, v in options.items() if v is not None}}
        self._settings = {"limits": limits, "isolate": True, **options}
        self.vocabulary = oc.Vocabulary.from_tokenizer(tokenizer, size, eos_ids)
        self.compiler = oc.Compiler(self.vocabulary, **self._settings)
        self.finishes = read_finish()
        self.logger = logger or logging.getLogger("oc_backend")
        self.metrics = metrics()
        self._scouts = None if validates else Scouts(self.vocabulary, limits)
        isolation.shelf = find_shelf()

    def reserving(self, token_ids: Iterable[int]) -> Service:
        """A service in whose constraints these tokens are never text."""
        known = self.vocabulary
        special_ids = known.special_ids | {token for token in token_ids if token < known.size}
        if special_ids == known.special_ids:
            return self
        twin = copy(self)
        twin.vocabulary = oc.Vocabulary(known.tokens, known.eos_ids, special_ids)
        twin.compiler = oc.Compiler(twin.vocabulary, **self._settings)
        twin._scouts = self._scouts and Scouts(twin.vocabulary, twin.compiler.limits)
        return twin

    def compile(
        self, kind: str, spec: Any, is_wanted: Callable[[], bool] | None = None, **options: Any
    ) -> oc.Constraint:
        """A costly compile raises `isolation.Abandoned` once `is_wanted` says no."""
        started = perf_counter()
        token = isolation.is_wanted.set(is_wanted or isolation.is_wanted.get())
        try:
            constraint = self.compiler.compile(kind, spec, **options)
        except oc.ConstraintError as error:
            self.refused(kind, error)
            raise
        finally:
            isolation.is_wanted.reset(token)
        if self._scouts:
            stats = self.compiler.stats()
            self.metrics.compiled(constraint.tier, perf_counter() - started, stats)
            if constraint.notes:
                self.metrics.noted.inc()
            self._scouts.send(constraint, stats["table_bytes"])
        return constraint

    def refused(self, kind: str, error: oc.ConstraintError) -> None:
        """Count and log a refusal. Its message quotes the request, and so goes to the client alone."""
        self.metrics.refusals.labels(error.cause).inc()
        self.logger.warning("Refused a constraint: kind=%s cause=%s", kind, error.cause)

    def stop_ids(self, given: Iterable[int] | None) -> list[int]:
        """Those of a request's stop tokens that the model can write."""
        return [token for token in given or () if 0 <= token < self.vocabulary.size]

    def sender(self) -> Sender:
        return Sender(self.vocabulary.size, self.compiler.limits.device_bytes)

    def filled(self, started: float, rows: int, nbytes: int) -> None:
        """Count a batch of masks that was begun at this `perf_counter`."""
        self.metrics.filled((perf_counter() - started, rows, nbytes))

    def why_refused(self, guide: oc.Guide) -> str:
        """Count a token that ends its request as an error, and name the cause without any of the request's text."""
        cause = guide.error.cause if guide.error else "refused"
        self.metrics.failures.labels(cause).inc()
        return guide.error.detail if guide.error else "the sampled token was not allowed"

    def out_of_tokens(self, guide: oc.Guide) -> None:
        """A request has ended for its length."""
        if not guide.is_finished():
            self.metrics.truncations.inc()
        elif guide.hurried:
            self.metrics.hurried.inc()
