"""A choice: the output is exactly one of the given strings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from oc_backend.errors import MalformedError, UnsatisfiableError
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits


def lower(choices: Iterable[str], limits: Limits) -> Grammar:
    grammar = Grammar()
    grammar.root = grammar.rule("the choice")
    grammar.alternative(grammar.root, [grammar.words(_checked(choices, limits))])
    return grammar


def _checked(choices: object, limits: Limits) -> Iterable[str]:
    """The distinct strings, in order."""
    if isinstance(choices, str | bytes | Mapping) or not isinstance(choices, Iterable):
        raise MalformedError(f"a choice must be a list of strings, not {type(choices).__name__}")
    distinct: dict[str, None] = {}
    size = 0
    for index, choice in enumerate(choices):
        if not isinstance(choice, str):
            raise MalformedError(f"expected a string, not {type(choice).__name__}", f"#/{index}", "Put it in quotes")
        try:
            size += len(choice.encode()) + 1
        except UnicodeEncodeError:
            raise MalformedError("a lone surrogate cannot be written as UTF-8", f"#/{index}") from None
        if size > limits.input_bytes:
            raise limits.exceeded("input_bytes", f"#/{index}", "Offer fewer or shorter strings")
        distinct[choice] = None
    if not distinct:
        raise UnsatisfiableError("there is nothing to choose from", hint="Give at least one string")
    return distinct
