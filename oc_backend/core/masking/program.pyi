from collections.abc import Sequence
from typing import Any, final

from oc_backend.core.lexer.tables import Tables
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.terminals import Quote
from oc_backend.limits import Limits

CERTIFICATES: dict[str, Any]

@final
class Program:
    def __new__(
        cls, grammar: Grammar, bound: Sequence[Sequence[str] | bytes | Quote], tables: Tables, tier: str | None = None
    ) -> Program: ...
    @property
    def tables(self) -> Tables: ...
    @property
    def limits(self) -> Limits: ...
    @property
    def tier(self) -> str: ...
    @property
    def needs_memory(self) -> bool: ...
    def reasons(self, every: bool = False) -> dict[str, str]: ...
    def sizes(self) -> dict[str, int]: ...
