"""A least-recently-used cache, bounded in bytes, in which concurrent requests for one key share one build."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, Protocol, TypeVar


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Argument = TypeVar("Argument")
Value = TypeVar("Value", bound=Sized)


class _Build:
    """What the requests that wait for another's build are told. It is made only once there is one."""

    __slots__ = ("error", "lock", "value")

    def __init__(self) -> None:
        self.lock = Lock()
        self.lock.acquire()
        self.value: Any = None
        self.error: Exception | None = None


class Cache:
    def __init__(self, budget: int) -> None:
        self.hits = self.misses = self.evictions = self.nbytes = 0
        self._budget = budget
        self._values: OrderedDict[Hashable, Any] = OrderedDict()  # the least recently used first
        self._builds: dict[Hashable, _Build | None] = {}
        self._lock = Lock()

    def get(self, key: Hashable, build: Callable[[Argument], Value], argument: Argument) -> Value:
        while True:
            with self._lock:
                value: Value | None = self._values.get(key)
                if value is None and key not in self._builds:
                    self._builds[key] = None
                    self.misses += 1
                    break
                self.hits += 1
                if value is not None:
                    self._values.move_to_end(key)
                    return value
                theirs = self._builds[key] = self._builds[key] or _Build()
            with theirs.lock:
                if theirs.error is not None:
                    raise type(theirs.error)(*theirs.error.args)
            if theirs.value is not None:
                built: Value = theirs.value
                return built
        refusal = None
        try:
            value = build(argument)
            return value
        except ValueError as error:  # A refusal holds for all who wait. After anything else, they try for themselves.
            refusal = error
            raise
        finally:
            with self._lock:
                awaited = self._builds.pop(key)
                if value is not None and value.nbytes <= self._budget:
                    self._values[key] = value
                    self.nbytes += value.nbytes
                    while self.nbytes > self._budget:
                        self.nbytes -= self._values.popitem(last=False)[1].nbytes
                        self.evictions += 1
            if awaited is not None:
                awaited.value, awaited.error = value, refusal
                awaited.lock.release()
            del refusal  # Its traceback leads back here.
