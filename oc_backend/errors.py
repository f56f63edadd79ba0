"""Typed refusals. Each says what is wrong, where, and what to change."""

from __future__ import annotations

from typing import Any, ClassVar


class ConstraintError(ValueError):
    """A constraint was refused, or a guide failed.

    `where` is a JSON Pointer (`#/properties/a`) or a line and column. `cause` is a fixed word that is safe as a
    metric label; the other fields may quote the user's text.
    """

    cause: ClassVar[str] = "failed"

    def __init__(self, detail: str, where: str = "", hint: str = "", keyword: str = "") -> None:
        super().__init__(detail, where, hint, keyword)
        self.detail = detail
        self.where = where
        self.hint = hint
        self.keyword = keyword

    def __str__(self) -> str:
        place = " at ".join(part for part in (self.keyword, self.where) if part)
        text = f"{place}: {self.detail}" if place else self.detail
        return printable(f"{text}. {self.hint}" if self.hint else text)

    def at(self, where: str, keyword: str = "") -> ConstraintError:
        """This error, placed inside the larger document that held the faulty part."""
        detail = f"{self.detail} ({self.where})" if self.where else self.detail
        return type(self)(detail, where, self.hint, keyword or self.keyword)

    def to_json(self) -> dict[str, Any]:
        fields = {"detail": self.detail, "where": self.where, "hint": self.hint, "keyword": self.keyword}
        return {"cause": self.cause, **fields}


class MalformedError(ConstraintError):
    """The constraint breaks the rules of its own language."""

    cause = "malformed"


class UnsupportedError(ConstraintError):
    """The constraint is well formed, but cannot be enforced exactly."""

    cause = "unsupported"


class UnsatisfiableError(ConstraintError):
    """No output meets the constraint."""

    cause = "unsatisfiable"


class LimitError(ConstraintError):
    """The constraint, or its output, is past one of the `Limits`."""

    cause = "limit"


class TruncatedError(RuntimeError):
    """A `Generator` ran out of tokens. `text` is what output number `index` had reached.

    `values` has the result for each prompt of the call, and None for those that were cut short.
    """

    def __init__(self, text: str, index: int, values: list[Any]) -> None:
        super().__init__(text, index, values)
        self.text = text
        self.index = index
        self.values = values

    def __str__(self) -> str:
        return f"output {self.index} was cut short after {self.text[-80:]!r}. Raise max_new_tokens"


def printable(text: str) -> str:
    """The text with control characters and lone surrogates escaped, so that it is inert in a log or a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
