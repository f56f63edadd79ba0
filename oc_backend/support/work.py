"""Counts the work that a front end spends on one constraint."""

from __future__ import annotations

from oc_backend.limits import Limits


class Work:
    """What one front end has left of `compile_work`. `hint` says what to change when that runs out."""

    def __init__(self, limits: Limits, hint: str) -> None:
        self.limits = limits
        self.hint = hint
        self.left = limits.compile_work

    def spend(self, steps: int, where: str = "") -> None:
        self.left -= steps
        if self.left < 0:
            raise self.limits.exceeded("compile_work", where, self.hint)
