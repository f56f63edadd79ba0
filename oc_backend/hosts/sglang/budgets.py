"""Finishing within max_tokens, all in the scheduler.

A guide counts its own tokens, so retraction and rejected drafts change nothing. Only reasoning needs following.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from sglang.srt.managers.req_types import FINISH_LENGTH

from oc_backend import Guide
from oc_backend.hosts import budgets


class Hurried(FINISH_LENGTH):  # type: ignore[misc]
    """It keeps what the answer stopped on, by which SGLang leaves that out of the text."""

    def __init__(self, length: int, matched: Any) -> None:
        super().__init__(length)
        self.matched = matched

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "matched": self.matched}


def start(req: Any, grammar: Any) -> None:
    """SGLang has by now cut `max_new_tokens` down to what the context leaves."""
    tokens, least = req.sampling_params.max_new_tokens, grammar.guide.least_budget()
    reasoner = req.grammar
    is_wrapped = reasoner is not grammar and not reasoner.reasoning_in_grammar
    may_reason = is_wrapped and reasoner.tokens_after_end < 0
    markers = 1 + len(reasoner.think_end_ids) if may_reason else 0  # The model may write the opening one itself.
    budgets.require(tokens, least + markers)
    grammar.guide.set_budget(tokens)
    req.oc_budgeted_guide = grammar.guide
    if may_reason:
        most = budgets.for_reasoning(tokens, least, markers) + 1  # SGLang counts the opening marker as reasoning.
        own = reasoner.max_think_tokens if reasoner.enable_token_filter else -1
        reasoner.max_think_tokens, reasoner.enable_token_filter = most if own < 0 else min(own, most), True
        grammar.before_first_token = partial(_leave_the_rest, weakref.proxy(reasoner), grammar.guide, tokens)


def _leave_the_rest(reasoner: Any, guide: Guide, tokens: int) -> None:
    """Each branch of a draft tree may end its reasoning at another place."""
    thought = reasoner.tokens_in_think
    budgets.limit(guide, tokens - (thought + len(reasoner.think_end_ids) if thought >= 0 else 0))


def update_finish_state(original: Callable[..., None], self: Any, *arguments: Any, **keywords: Any) -> None:
    """A hurried answer ends for its length."""
    original(self, *arguments, **keywords)
    if self.finished_reason is None or not hasattr(self, "oc_budgeted_guide"):
        return
    guide, reason = self.oc_budgeted_guide, self.finished_reason.to_json()
    if reason["type"] == "stop":
        if len(self.output_ids) == 1 and not guide.token_count:  # A prefill's token reaches the guide only later.
            guide = guide.fork()
            guide.advance(self.output_ids[0])
        if guide.hurried:
            self.finished_reason = Hurried(self.finished_len or len(self.output_ids), reason["matched"])
