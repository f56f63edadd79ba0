"""Has the pool build a new constraint's likely tables while the engine prefills its first request."""

from __future__ import annotations

from functools import partial
from threading import Semaphore
from weakref import WeakSet

from oc_backend import Constraint, Limits, Vocabulary
from oc_backend.core.api import pool
from oc_backend.core.api.scouting import Scout

_SECONDS = 0.02
_MOST_WAITING = 64  # Later ones would set out after their requests had gone ahead.


class Scouts:
    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        self._scout = Scout(vocabulary)
        self._most_bytes = limits.table_bytes // 2  # Guesses must not crowd out the tables that are in use.
        self._known: WeakSet[Constraint] = WeakSet()
        self._places = Semaphore(_MOST_WAITING)

    def send(self, constraint: Constraint, table_bytes: int) -> None:
        """Once for each constraint; two threads that race may both send one, which does no harm."""
        if table_bytes < self._most_bytes and constraint not in self._known and self._places.acquire(blocking=False):
            self._known.add(constraint)
            if not pool.run_later(partial(self._explore, constraint)):
                self._places.release()

    def _explore(self, constraint: Constraint) -> None:
        try:
            self._scout.explore(constraint.guide(), _SECONDS)
        finally:
            self._places.release()
