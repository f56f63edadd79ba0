from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from typing_extensions import disjoint_base

from oc_backend.core.api.guide import Guide

@disjoint_base
class Batch:
    def work(self) -> None: ...

def fill_bitmasks(
    guides: Sequence[Guide | None],
    bitmask: Any,
    drafts: Sequence[Iterable[SupportsIndex]] | None = None,
    *,
    starts: Sequence[int] | None = None,
    threads: int | None = None,
) -> None: ...
def advance_guides(guides: Sequence[Guide], tokens: Sequence[SupportsIndex]) -> list[bool]: ...
