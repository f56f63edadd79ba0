"""A compiled constraint: immutable, and safe to share between threads and requests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from time import perf_counter

from oc_backend.compiling.generations import Generation, Generations
from oc_backend.compiling.report import Report
from oc_backend.compiling.sources import Lowered
from oc_backend.core.api import guide
from oc_backend.core.api.guide import Guide
from oc_backend.core.api.recognizer import Recognizer
from oc_backend.core.masking.program import Program
from oc_backend.frontends.json_schema.rules.imports import Bound

_serials = count()


class Constraint:
    """Get one from a `Compiler`."""

    __slots__ = ("__weakref__", "_bound", "_generations", "_load_seconds", "_lowered", "_serial", "nbytes", "tier")

    def __init__(
        self,
        lowered: Lowered,
        bound: Sequence[Bound],
        generations: Generations,
        machine: str | None = None,
    ) -> None:
        self._lowered = lowered
        self._bound = bound
        self._generations = generations
        self._serial = next(_serials)
        started = perf_counter()
        self.tier: str = self._load(generations.current(), machine).tier
        self._load_seconds = perf_counter() - started
        self.nbytes: int = lowered.nbytes

    def __del__(self) -> None:
        self._generations.forget(self._serial)

    def _program(self) -> Program:
        generation = self._generations.current()
        return generation.programs.get(self._serial) or self._load(generation, self.tier)

    def _load(self, generation: Generation, machine: str | None) -> Program:
        program = Program(self._lowered.grammar, self._bound, generation.tables, machine)
        self._generations.add(self._serial, program, generation)
        return program

    def _on(self, machine: str) -> Constraint | None:
        """The same constraint on a given machine, if it can run there. For comparing the machines."""
        if machine in self._program().reasons(every=True):
            return None
        return Constraint(self._lowered, self._bound, self._generations, machine)

    def guide(
        self, stop_ids: Iterable[int] | None = None, budget: int | None = None, context: Iterable[int] | None = None
    ) -> Guide:
        """A guide for one output. `stop_ids` replace the vocabulary's `eos_ids` as the tokens that may end it.

        With a `budget` it ends, valid, within so many tokens. `context` is the prompt's ids, which drafts copy from.
        """
        if self._generations.tokens is None:
            raise ValueError("a guide needs tokens: give the Compiler a Vocabulary")
        started = guide.start(self._program, stop_ids)
        if budget is not None:
            started.set_budget(budget)
        if context is not None:
            started.set_context(context)
        return started

    def recognizer(self) -> Recognizer:
        """A checker of bytes, which needs no vocabulary."""
        return Recognizer(self._program())

    @property
    def notes(self) -> tuple[str, ...]:
        """Each part that can never be written, or was read leniently."""
        return self._lowered.notes

    @property
    def finish(self) -> bool | None:
        """Whether a schema's "x-oc" asks a server for a budget, or None if none says. A guide does not act on it."""
        return self._lowered.finish

    def report(self) -> Report:
        program = self._program()
        timings = {"lowering": self._lowered.seconds * 1000, "loading": self._load_seconds * 1000}
        return Report(
            self._lowered.kind,
            self.tier,
            program.reasons(),
            program.needs_memory,
            program.sizes(),
            timings,
            list(self.notes),
        )

    def __repr__(self) -> str:
        return f"<Constraint: {self._lowered.kind} on {self.tier}>"
