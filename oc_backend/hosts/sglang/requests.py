"""Reads SGLang's configuration and requests in our terms."""

from __future__ import annotations

import logging
from typing import Any

from sglang.srt.runtime_context import get_serving

from oc_backend.frontends.json_schema.emit.punctuation import at_most
from oc_backend.hosts.service import Service
from oc_backend.vocabulary.readers import read_eos_ids

logger = logging.getLogger("sglang.oc_backend")

# Our kind of constraint, for each of SGLang's names for one.
KINDS = {"json": "json_schema", "json_schema": "json_schema", "regex": "regex", "structural_tag": "structural_tag"}
KINDS |= {"ebnf": "grammar", "full_assistant_ebnf": "grammar"}


def start_service(tokenizer: Any, size: int, eos_token_ids: Any, validates: bool = False) -> Service:
    """SGLang ends a request at any of the model's end tokens, and at any of the tokenizer's."""
    ends = {*(eos_token_ids or ()), *read_eos_ids(tokenizer)}
    eos_ids = sorted(token for token in ends if token is not None and 0 <= token < size)
    return Service(tokenizer, size, eos_ids, validates, logger, whitespace=_whitespace(get_serving()))


def _whitespace(serving: Any) -> str | None:
    if getattr(serving, "constrained_json_disable_any_whitespace", False):
        return "compact"
    pattern: str | None = getattr(serving, "constrained_json_whitespace_pattern", None)
    most = getattr(serving, "constrained_json_max_whitespace_cnt", None)
    return pattern or (None if most is None else at_most(most))
