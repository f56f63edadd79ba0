"""A choice: the output is exactly one of the given strings."""

from __future__ import annotations

from typing import Any

from oc_backend.errors import MalformedError, UnsatisfiableError
from oc_backend.grammar.form import Grammar


def lower(choices: list[Any]) -> Grammar:
    if not choices:
        raise UnsatisfiableError("there is nothing to choose from", hint="Give at least one string")
    for index, choice in enumerate(choices):
        if not isinstance(choice, str):
            raise MalformedError(f"expected a string, not {type(choice).__name__}", f"#/{index}", "Put it in quotes")
    grammar = Grammar()
    grammar.root = grammar.rule("the choice")
    grammar.alternative(grammar.root, [grammar.words(choices)])
    return grammar
