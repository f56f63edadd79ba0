"""What a constraint was compiled to."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from oc_backend.errors import printable


@dataclass(frozen=True, slots=True)
class Report:
    """`ruled_out` has the reason against each cheaper tier. Timings are those of the first compile."""

    kind: str
    tier: str
    ruled_out: dict[str, str]
    side_memory: bool
    sizes: dict[str, int]
    milliseconds: dict[str, float]
    notes: list[str]  # each part that can never be written, or was read leniently

    def __str__(self) -> str:
        rows = {"kind": self.kind, "tier": self.tier}
        rows |= {f"not {tier}": printable(reason) for tier, reason in self.ruled_out.items()}
        rows["side memory"] = "yes" if self.side_memory else "no"
        rows["size"] = ", ".join(f"{count:,} {name}" for name, count in self.sizes.items())
        rows["time"] = ", ".join(f"{time:.2f} ms {stage}" for stage, time in self.milliseconds.items())
        lines = [*rows.items(), *(("note", note) for note in self.notes)]
        return "\n".join(f"{name:<13}{text}" for name, text in lines)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
