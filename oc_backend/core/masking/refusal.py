"""Why a token or a text was refused."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from oc_backend.core.rules.registry import RULES
from oc_backend.errors import printable

_REASONS: dict[str, str] = {name: rule.reason for name, rule in RULES.items()} | {
    "structure": "the structure does not allow it",
    "special": "it is a special token that the constraint does not name here",
    "budget": "no ending is known that would fit in the tokens left",
    "finished": "the output has ended",
    "failed": "the guide has failed",
}


@dataclass(frozen=True, slots=True)
class Refusal:
    """`rule` is "structure" or a stateful rule's name, and `where` its pointer or line.

    `offset` counts the bytes before the first one refused. `allowed` lists the bytes that could have stood there, and
    `may_end` tells whether the output could have ended there.
    """

    rule: str
    where: str = ""
    offset: int = 0
    allowed: bytes = b""
    may_end: bool = False

    @property
    def reason(self) -> str:
        return _REASONS[self.rule]

    @property
    def expected(self) -> str:
        """What was allowed, in words."""
        names = []
        for _, group in groupby(enumerate(self.allowed), lambda pair: pair[1] - pair[0]):
            run = [repr(bytes([byte]))[1:] for _, byte in group]
            names += run if len(run) < 4 else [f"{run[0]} to {run[-1]}"]
        return ", ".join(names + ["the end"] * self.may_end)

    def __str__(self) -> str:
        place = f" (at {self.where})" if self.where else ""
        return printable(f"{self.reason}{place}" + (f"; expected {self.expected}" if self.expected else ""))

    def to_json(self) -> dict[str, Any]:
        fields = {"rule": self.rule, "reason": self.reason, "where": self.where, "offset": self.offset}
        return {**fields, "allowed": list(self.allowed), "may_end": self.may_end}
