"""Keeps the shared tables within their budget, by starting a new generation when one is full.

A guide pins the generation that it runs on, and the last one out frees it. Constraints do not: the programs that they
were loaded into belong to the generation, and are loaded again on next use.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from threading import Lock
from weakref import WeakKeyDictionary, WeakValueDictionary

from oc_backend.core.api import guide
from oc_backend.core.lexer.tables import Tables
from oc_backend.core.masking.program import Program
from oc_backend.core.tokens.trie import Tokens
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits
from oc_backend.vocabulary import Vocabulary

_tries: WeakValueDictionary[str, Tokens] = WeakValueDictionary()


class Generation:
    __slots__ = ("programs", "tables")

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.programs: WeakKeyDictionary[object, Program] = WeakKeyDictionary()


class Generations:
    def __init__(self, vocabulary: Vocabulary | None, limits: Limits) -> None:
        self.tokens = None
        if vocabulary is not None:
            self.tokens = _tries[vocabulary.digest] = _tries.get(vocabulary.digest) or Tokens(vocabulary)
        self.limits = limits
        self.renewals = 0
        self._lock = Lock()
        self._current = self._fresh()

    def prime(self, grammar: Grammar, text: str) -> None:
        """Build the tables that the text passes through, so that the first request need not."""
        if self.tokens is None:
            return
        vocabulary = self.tokens.vocabulary
        primer = guide.start(partial(Program, grammar, (), self._current.tables), None)
        row = memoryview(bytearray((vocabulary.size + 31) // 32 * 4)).cast("i", (1, (vocabulary.size + 31) // 32))
        with suppress(ValueError):  # A vocabulary that lacks a byte gets fewer.
            for char in text:
                primer.fill_bitmask(row, 0)
                primer.advance(vocabulary.tokens.index(char.encode()))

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
                    self._current = self._fresh()
                    self.renewals += 1
        return self._current
