"""A server's side of tool calls: verdicts that are remembered, counted and logged, and the text around the calls."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from hashlib import sha256
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache

from oc_backend import Vocabulary
from oc_backend.hosts.service import Service
from oc_backend.hosts.tools import Constrain, Level, Tool, Verdict, judge

_REMEMBERED = 4096
_MOST_ALIKE = 4  # More special tokens that differ only in a number are placeholders, which no model writes.


class Offer(NamedTuple):
    """The tools of one request."""

    tools: Sequence[Tool]
    level: Level
    context: Any  # what else the engine's constraint depends on, such as the tool choice
    constrain: Constrain

    def key(self) -> bytes:
        return sha256(json.dumps([self.tools, self.level, self.context], default=repr).encode()).digest()


class Ruling(NamedTuple):
    verdict: Verdict
    imposed: bool  # A stock server would not have constrained this request at all.


class Calls:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._markers = _markers(service.vocabulary)
        self._rulings: LRUCache[bytes, Ruling] = LRUCache(_REMEMBERED)
        self._lock = Lock()

    def recall(self, offer: Offer) -> Ruling | None:
        key = offer.key()
        with self._lock:
            return self._rulings.get(key)

    def rule(self, offer: Offer) -> Ruling:
        """This compiles, so it must not run on an event loop."""
        verdict = judge(self.service.compiler, offer.tools, offer.level, offer.constrain)
        is_changed = not verdict.refusal and verdict.apply(offer.tools) != list(offer.tools)
        ruling = Ruling(verdict, is_changed and _is_unconstrained(offer))
        if ruling.imposed and not verdict.freed and _ignores_schemas(offer, verdict):
            ruling = Ruling(verdict._replace(level=Level.ON_REQUEST), imposed=False)
        for index, cause in verdict.freed.items():
            self.service.logger.warning("Left a tool's arguments free: index=%d cause=%s", index, cause)
        if verdict.lasting:
            key = offer.key()
            with self._lock:
                self._rulings[key] = ruling
        return ruling

    def settle(self, offer: Offer, ruling: Ruling) -> list[Tool]:
        """The tools that the engine should constrain this request by. Raises the refusal of a strict one."""
        verdict = ruling.verdict
        if verdict.refusal:
            self.service.refused("tool", verdict.refusal)
            raise copy(verdict.refusal)
        for cause in verdict.freed.values():
            self.service.metrics.freed_tools.labels(cause).inc()
        return verdict.apply(offer.tools)

    def open_text(self, tag: dict[str, Any], ruling: Ruling) -> dict[str, Any]:
        """An engine's tag for tools, changed so that the text around the calls is as free as on a stock server.

        Engines write their tags for xgrammar, to which a special token is text, so the tags do not name the model's
        other markers. And a tag that bans `</think>` would trap a model whose reasoning no parser takes care of.
        """
        if not _has_free_text(tag):  # SGLang tells some of these by comparing them whole.
            return tag
        if ruling.imposed and tag.get("format"):
            tag = {**tag, "format": _without_excludes(tag["format"])}
        return {**tag, "x-oc": {"special_tokens": self._markers}}


def _is_unconstrained(offer: Offer) -> bool:
    try:
        return offer.constrain(offer.tools) is None
    except Exception:  # The engine would have refused a tool that we leave free.
        return False


def _ignores_schemas(offer: Offer, verdict: Verdict) -> bool:
    """Whether a constraint would hold no arguments anyway, as gpt-oss's does not beside a built-in tool."""
    tools = verdict.apply(offer.tools)
    try:
        return offer.constrain(tools) == offer.constrain(
            [tool._replace(parameters={"type": "object"}) for tool in tools]
        )
    except Exception:
        return False


def _has_free_text(format: Any) -> bool:
    if isinstance(format, list):
        return any(map(_has_free_text, format))
    if not isinstance(format, dict):
        return False
    parts = [format.get(name) for name in ("format", "content", "elements", "tags")]
    return "triggers" in format or format.get("type") in ("any_text", "dispatch") or _has_free_text(parts)


def _without_excludes(format: dict[str, Any]) -> dict[str, Any]:
    if format.get("type") == "sequence":
        return {**format, "elements": list(map(_without_excludes, format["elements"]))}
    return {**format, "excludes": []} if format.get("type") == "triggered_tags" else format


def _markers(vocabulary: Vocabulary) -> list[str]:
    """The special tokens that a model may have learned to write within a turn. Each costs a little in every mask."""
    families = defaultdict(list)
    for token in sorted(vocabulary.special_ids.difference(vocabulary.eos_ids)):
        if spelling := vocabulary.tokens[token].decode(errors="ignore"):
            families[re.sub(r"\d+", "0", spelling)].append(spelling)
    return [spelling for family in families.values() if len(family) <= _MOST_ALIKE for spelling in family]
