"""Lowers a costly source in another process, so that it does not keep the GIL from a server's other threads.

A source is first tried here under small limits. Past those, a fresh process lowers and loads it under the real ones,
at low priority, so the result is the same either way and a refusal costs the server nothing. Such a refusal is
remembered, so that a client that tries again does not start a process each time.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from copy import copy
from functools import cache, lru_cache
from tempfile import TemporaryFile
from threading import Lock, Semaphore
from typing import Protocol

from cachetools import LRUCache

from oc_backend.compiling import sources
from oc_backend.compiling.sources import Lowered, Source
from oc_backend.core.lexer.tables import Tables
from oc_backend.core.masking.program import Program
from oc_backend.errors import ConstraintError, LimitError
from oc_backend.frontends.json_schema.plan.plans import NeedsImports
from oc_backend.grammar import languages
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.terminals import Pattern
from oc_backend.limits import Limits
from oc_backend.support import resources

_QUICK_WORK = 20_000
_QUICK_STATES = 2_000
_QUICK_TEXT = {"structural_tag": 1 << 20}  # Its schemas are judged one by one.
_POLL_SECONDS = 0.05
_MOST_PROCESSES = 4  # for each process of a server, which may have many
_MEMORY_FOR_EACH = 4 << 30  # one process for this much of the container's memory, nearly all of which is the engine's
_REFUSAL_BYTES = 4 << 20


def most_processes() -> int:
    return max(min(resources.cores() // 2, resources.memory_bytes() // _MEMORY_FOR_EACH, _MOST_PROCESSES), 1)


_places = Semaphore(most_processes())
_refusals: LRUCache[Hashable, ConstraintError] = LRUCache(_REFUSAL_BYTES, lambda error: 1000 + len(str(error)))
_refusals_lock = Lock()
is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)


class Shelf(Protocol):
    """Where the processes of one server leave what was costly to lower, pickled, for each other."""

    def get(self, source: Source, limits: Limits) -> bytes | None: ...

    def put(self, source: Source, limits: Limits, lowered: bytes) -> None: ...


shelf: Shelf | None = None  # A host sets it.


class Abandoned(Exception):
    """The request went away, as `is_wanted` said, before its constraint was ready."""


class Interrupted(ConstraintError):
    """The other process was killed, as for want of memory. That says nothing of the constraint."""

    DETAIL = "the process that compiled it ended with status"


def compile_threads() -> ThreadPoolExecutor:
    """They mostly wait for other processes. There are many, so that cheap constraints do not queue behind those."""
    return ThreadPoolExecutor(64, "oc-compile")


@lru_cache(maxsize=8)
def quick_limits(limits: Limits) -> Limits:
    work, states = min(limits.compile_work, _QUICK_WORK), min(limits.automaton_states, _QUICK_STATES)
    return limits.replace(compile_work=work, automaton_states=states)


def lower(source: Source, limits: Limits, find: Callable[[Source], Lowered]) -> Lowered:
    if _refusals:
        with _refusals_lock:
            refusal = _refusals.get((source.key(), limits))
        if refusal is not None:
            raise copy(refusal)
    if shelf is not None and (kept := shelf.get(source, limits)):
        return pickle.loads(kept)  # type: ignore[no-any-return]
    if len(source.text) + len(source.extensions) + len(source.imports) <= _QUICK_TEXT.get(source.kind, 1 << 17):
        quick = quick_limits(limits)
        try:
            lowered = sources.lower(source, quick, find)
            if _pattern_work(lowered.grammar, quick) <= quick.compile_work:
                return lowered
        except LimitError:
            pass
    answer = _elsewhere(pickle.dumps((source, limits)))
    result: Lowered | Exception = pickle.loads(answer)
    if isinstance(result, ConstraintError):
        with _refusals_lock, suppress(ValueError):  # One whose message is too large is not kept.
            _refusals[source.key(), limits] = copy(result)
    if isinstance(result, Exception):
        raise result
    if shelf is not None:
        shelf.put(source, limits, answer)
    return result


def _pattern_work(grammar: Grammar, limits: Limits) -> int:
    """What loading the grammar's own patterns takes, as far as the limit."""
    work = 0
    for lexeme in dict.fromkeys([terminal.lexeme for terminal in grammar.terminals]):
        if isinstance(lexeme, Pattern) and work <= limits.compile_work:
            work += languages.cost(lexeme.expression, limits, lexeme.least, lexeme.most)
    return work


def _elsewhere(request: bytes) -> bytes:
    wanted = is_wanted.get()
    while not _places.acquire(timeout=_POLL_SECONDS):
        if not wanted():
            raise Abandoned
    try:
        command = [sys.executable, "-P", "-m", __name__]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        with TemporaryFile() as given:
            given.write(request)
            given.seek(0)
            child = subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, env=environment)
        with child:
            os.setpriority(os.PRIO_PROCESS, child.pid, 19)
            while wanted():
                with suppress(subprocess.TimeoutExpired):
                    answer = child.communicate(timeout=_POLL_SECONDS)[0]
                    if child.returncode:
                        raise Interrupted(f"{Interrupted.DETAIL} {child.returncode}", hint="Try again")
                    return answer
            child.kill()
            raise Abandoned
    finally:
        _places.release()


def _serve() -> None:
    source, limits = pickle.load(sys.stdin.buffer)

    @cache
    def find(inner: Source) -> Lowered:
        return sources.lower(inner, limits, find)

    result: Lowered | Exception
    try:
        result = find(source)
        if not result.grammar.slots:
            Program(result.grammar, (), Tables(None, limits))
    except (ConstraintError, NeedsImports) as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
