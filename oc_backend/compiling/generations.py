"""Keeps the shared tables within their budget, by starting a new generation when one is full.

A guide pins the generation that it runs on, and the last one out frees it. Constraints do not: the programs that they
were loaded into belong to the generation, and are loaded again on next use. Freeing thousands of programs at once would
keep the GIL from an engine's scheduler, so those of a full generation go a few at a time.
"""

from __future__ import annotations

from threading import Lock
from weakref import WeakValueDictionary

from oc_backend.core.lexer.tables import Tables
from oc_backend.core.masking.program import Program
from oc_backend.core.tokens.trie import Tokens
from oc_backend.limits import Limits
from oc_backend.vocabulary import Vocabulary

_FREED_AT_ONCE = 32  # programs, each time that a new one is loaded

_tries: WeakValueDictionary[str, Tokens] = WeakValueDictionary()


class Generation:
    __slots__ = ("programs", "tables")

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.programs: dict[int, Program] = {}  # by the serial numbers of their constraints


class Generations:
    def __init__(self, vocabulary: Vocabulary | None, limits: Limits) -> None:
        self.tokens = None
        if vocabulary is not None:
            self.tokens = _tries[vocabulary.digest] = _tries.get(vocabulary.digest) or Tokens(vocabulary)
        self.limits = limits
        self.renewals = 0
        self._lock = Lock()
        self._current = self._fresh()
        self._retired: list[Program] = []

    def _fresh(self) -> Generation:
        return Generation(Tables(self.tokens, self.limits))

    @property
    def nbytes(self) -> int:
        return self._current.tables.nbytes

    def current(self) -> Generation:
        current = self._current
        if current.tables.nbytes > self.limits.table_bytes:
            with self._lock:
                if self._current is current:
                    self._current, self._retired = self._fresh(), list(current.programs.values())
                    self.renewals += 1
        return self._current

    def add(self, serial: int, program: Program, generation: Generation) -> None:
        generation.programs[serial] = program
        del self._retired[-_FREED_AT_ONCE:]

    def forget(self, serial: int) -> None:
        self._current.programs.pop(serial, None)
