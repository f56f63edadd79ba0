"""Masks the logits of `model.generate`.

Transformers tells a processor nothing but each row's tokens, and beam search and assisted decoding reorder and shorten
the rows. So each call takes the guide whose tokens are closest, and rolls it back and forward to the row's.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import transformers

from oc_backend.compiling.constraint import Constraint
from oc_backend.core.api.batch import fill_bitmasks
from oc_backend.core.api.bitmask import allocate_bitmask, apply_bitmask
from oc_backend.core.api.guide import Guide


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Make one for each call of `generate`: it takes the first rows that it sees to be the prompts.

    With a `budget`, every row ends validly within so many new tokens.
    """

    def __init__(
        self, constraint: Constraint, stop_ids: Iterable[int] | None = None, budget: int | None = None
    ) -> None:
        self._fresh = constraint.guide(stop_ids, budget)
        self._stops = list(self._fresh.stop_ids)
        self._guides: list[Guide] = []
        self._prompt_length = -1
        self._tokens: Any = None
        self._bitmask: Any = None

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        rows = input_ids.cpu().numpy()
        if self._prompt_length < 0:
            self._prompt_length = rows.shape[1]
        if rows.shape[1] < self._prompt_length:
            raise ValueError("these rows are shorter than the prompts; make a new LogitsProcessor for each generate")
        tokens = rows[:, self._prompt_length :]
        if self._tokens is None or len(tokens) != len(self._tokens):
            self._guides, self._tokens = [self._fresh.fork() for _ in tokens], tokens[:, :0]
            self._bitmask = allocate_bitmask(len(tokens), self._fresh.vocabulary_size)
        known = self._tokens.shape[1]
        if tokens[:, :known].tobytes() != self._tokens.tobytes():
            self._guides = [self._closest(row) for row in tokens]
        self._tokens = tokens.copy()
        # A row that has left the constraint is a draft that will be rejected, or a beam with no chance.
        guides = [guide if _follow(guide, row) else None for guide, row in zip(self._guides, tokens, strict=True)]
        fill_bitmasks(guides, self._bitmask)
        apply_bitmask(scores, self._bitmask)
        for row, guide in enumerate(guides):
            if guide is not None and guide.error is not None:
                raise guide.error
            if guide is not None and guide.is_accepting() and scores[row].max() == -np.inf:
                scores[row, self._stops] = 0  # Only stop tokens are left, and they win over min_new_tokens.
        return scores

    def _closest(self, row: Any) -> Guide:
        width = min(len(row), self._tokens.shape[1])
        shared = (self._tokens[:, :width] == row[:width]).cumprod(axis=1).sum(axis=1)
        guide = self._guides[int(shared.argmax())].fork()
        guide.rollback(max(guide.token_count - int(shared.max()), 0))
        return guide


def _follow(guide: Guide, row: Any) -> bool:
    """Advance the guide to the row's end, or to its stop token, after which comes padding."""
    for token in row[guide.token_count :].tolist():
        if guide.is_finished():
            break
        if token >= guide.vocabulary_size or not guide.advance(token):
            return guide.error is not None
    return True
