"""The threads that share a large batch with its caller, and otherwise work ahead."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from oc_backend.support import resources

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 8  # Masks are bound by memory, and the engine needs its cores too.


@cache
def _cores() -> int:
    return min(resources.cores(), _MOST_THREADS)


@cache
def _executor() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_cores() - 1, "oc-masks")


os.register_at_fork(after_in_child=_executor.cache_clear)


def run_later(work: Callable[[], None]) -> bool:
    """Leave some short work to another thread, unless there is no core for one. A batch never waits for it."""
    with suppress(RuntimeError):
        if _cores() > 1:
            _executor().submit(work)
            return True
    return False


def run(work: Callable[[], None], threads: int) -> None:
    """Call `work` here and on other threads, `threads` in all. It must be done when any one call has returned and the
    others that began have too."""
    helpers = []
    with suppress(RuntimeError):  # The interpreter is shutting down, so the caller works alone.
        for _ in range(min(threads, _cores()) - 1):
            helpers.append(_executor().submit(work))
    try:
        work()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error:
            raise error
