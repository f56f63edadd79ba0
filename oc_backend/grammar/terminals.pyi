from collections.abc import Iterable
from enum import IntEnum
from typing import final

from typing_extensions import disjoint_base

class Encoding(IntEnum):
    UTF8 = 0
    JSON = 1
    ANY_JSON = 2

class Action(IntEnum):
    NO_ACTION = 0
    OPEN_FRAME = 1
    COUNT = 2
    CHECK_COUNT = 3
    MORE_KEYS = 4
    KEY = 5
    OTHER_KEY = 6
    CLOSE_OBJECT = 7

class Role(IntEnum):
    SPELLS_TOKENS = 1
    PROSE = 2
    REMEMBERS = 4
    BEFORE_INEXHAUSTIBLE = 8
    BEFORE_EXHAUSTIBLE = 16
    ENDLESS_KEY = 32
    EXHAUSTIBLE_KEY = 64
    LONGEST = 128
    BY_WORD = 256
    JUDGED = 512
    LEADS_TO_RULE = 1024
    ONE_SPELLING = 2048
    BEFORE_NEW = 4096

@disjoint_base
class Lexeme: ...

@final
class Pattern(Lexeme):
    def __new__(cls, expression: bytes, encoding: int = ..., least: int = 0, most: int = ...) -> Pattern: ...
    @property
    def expression(self) -> bytes: ...
    @property
    def encoding(self) -> int: ...
    @property
    def least(self) -> int: ...
    @property
    def most(self) -> int: ...

@final
class Words(Lexeme):
    def __new__(cls, strings: Iterable[str], encoding: int = ...) -> Words: ...
    @property
    def strings(self) -> tuple[str, ...]: ...
    @property
    def encoding(self) -> int: ...

@final
class TokenSet(Lexeme):
    def __new__(cls, tokens: Iterable[int | str], exclude: bool = False, specials: bool = False) -> TokenSet: ...
    @property
    def tokens(self) -> tuple[int | str, ...]: ...
    @property
    def exclude(self) -> bool: ...
    @property
    def specials(self) -> bool: ...

@final
class Substring(Lexeme):
    def __new__(cls, chunks: Iterable[str]) -> Substring: ...
    @property
    def chunks(self) -> str | tuple[str, ...]: ...

@final
class Imported(Lexeme):
    def __new__(cls, slot: int, encoding: int) -> Imported: ...
    @property
    def slot(self) -> int: ...
    @property
    def encoding(self) -> int: ...

@final
class Quote(Lexeme):
    def __new__(cls, texts: tuple[str, ...], pattern: Pattern, reaches: bytes) -> Quote: ...
    @property
    def texts(self) -> tuple[str, ...]: ...
    @property
    def pattern(self) -> Pattern: ...
    @property
    def reaches(self) -> bytes: ...

@final
class Dictated(Lexeme):
    def __new__(cls) -> Dictated: ...

@final
class Terminal:
    def __new__(
        cls,
        lexeme: Lexeme | None,
        roles: int = 0,
        action: int = ...,
        least: int = 0,
        most: int = 0,
        table: int = 0,
        witnesses: int = 0,
        checks: tuple[int, ...] = (),
        value_kind: int = 0,
        most_tokens: int = 0,
        judge: int = -1,
    ) -> Terminal: ...
    def with_checks(self, checks: tuple[int, ...]) -> Terminal: ...
    @property
    def judge(self) -> int: ...
    @property
    def lexeme(self) -> Lexeme | None: ...
    @property
    def roles(self) -> int: ...
    @property
    def action(self) -> int: ...
    @property
    def least(self) -> int: ...
    @property
    def most(self) -> int: ...
    @property
    def table(self) -> int: ...
    @property
    def witnesses(self) -> int: ...
    @property
    def most_tokens(self) -> int: ...
    @property
    def value_kind(self) -> int: ...
    @property
    def checks(self) -> tuple[int, ...]: ...

KEY_WORD: Terminal
