"""Finishing within max_tokens: who has asked for it, and how a request's tokens are shared out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oc_backend import Constraint, Guide, LimitError, MalformedError, UnsupportedError
from oc_backend.hosts.seams import BUDGETS, Plugin

ARGUMENT = "oc_finish"  # among a request's extra arguments
_ANSWER_SHARE = 4  # Reasoning leaves the answer at least one token in this many.


def is_asked(constraint: Constraint, arguments: Any, by_default: bool, plugin: Plugin) -> bool:
    """A schema's word wins over the request's extra `arguments`, and those over the operator's."""
    given = arguments.get(ARGUMENT) if isinstance(arguments, Mapping) else None
    if given not in (None, True, False):  # vLLM turns booleans into 1 and 0, which pass.
        raise MalformedError("expected true or false", keyword=ARGUMENT)
    asked = bool(next(word for word in (constraint.finish, given, by_default) if word is not None))
    if asked and BUDGETS in plugin.fallbacks:
        hint = f"Use {plugin.engine} {plugin.tested}"
        raise UnsupportedError(f"not supported on {plugin.engine} {plugin.version}", hint=hint, keyword="finish")
    return asked


def require(tokens: int, least: int) -> None:
    """Refuse a request that may write only so many tokens, and needs at least so many."""
    if tokens < least:
        hint = f"Allow at least {least} tokens, in max_tokens and in the model's context"
        raise LimitError(f"no output is known to fit a budget of {tokens} tokens", hint=hint, keyword="finish")


def for_reasoning(tokens: int, least: int, markers: int) -> int:
    """How many of a request's tokens may be reasoning, beside its markers and an answer that needs the `least`."""
    return max(tokens - markers - max(least, tokens // _ANSWER_SHARE), 0)


def limit(guide: Guide, tokens: int) -> None:
    """Give a guide what is left. If that is too little, the answer is as short as it can be, and is cut off."""
    try:
        guide.set_budget(max(tokens, 1))
    except LimitError:
        guide.set_budget(guide.least_budget())
