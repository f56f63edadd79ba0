"""Every limit, in one object. Limits count work and bytes, never seconds, so all ranks and retries agree."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

from oc_backend.errors import LimitError

MIB = 1 << 20


def _limit(default: int, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, slots=True)
class Limits:
    """What one constraint, one guide and the shared caches may use."""

    input_bytes: int = _limit(16 * MIB, "size of a constraint's text")
    nesting: int = _limit(200, "depth of a schema, regex, grammar or tag")
    compile_work: int = _limit(1_000_000, "steps that a front end spends on one constraint")
    automaton_states: int = _limit(50_000, "states explored to decide one pattern")
    import_values: int = _limit(2_000_000, "values in one request's imports")
    readings: int = _limit(20_000, "ways to read the output that are open at once")
    chart_items: int = _limit(100_000, "parser items at one position of the output")
    step_work: int = _limit(2_000_000, "steps to read one token, to make one mask, or to build one table")
    table_work: int = _limit(3_000_000, "steps to make one mask, with the building of all its tables")
    memory_bytes: int = _limit(256 * MIB, "side memory of one guide")
    cache_bytes: int = _limit(256 * MIB, "compiled constraints kept for reuse")
    table_bytes: int = _limit(256 * MIB, "mask tables that a compiler's constraints share")
    device_bytes: int = _limit(16 * MIB, "base rows of masks that each of a server's workers keeps on its device")

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if type(value) is not int or not 0 <= value < 1 << 62:
                raise ValueError(f"Limits.{limit.name} must be a whole number from 0 up, not {value!r}")

    def __hash__(self) -> int:
        return self.compile_work ^ self.automaton_states  # It is in many cache keys, and few differ.

    def replace(self, **changes: int) -> Limits:
        return replace(self, **changes)

    def exceeded(self, name: str, where: str = "", hint: str = "", keyword: str = "") -> LimitError:
        """The error for going past the limit called `name`."""
        meaning = next(limit.metadata["meaning"] for limit in fields(self) if limit.name == name)
        return LimitError(f"over the limit {name} = {getattr(self, name):,} ({meaning})", where, hint, keyword)
