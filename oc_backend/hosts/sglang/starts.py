"""Learns whether an API server is ours, and claims what SGLang keeps for the backend that is named xgrammar.

This runs on stock servers too, of any release, so it assumes nothing until it has seen our name.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from oc_backend.hosts.seams import NAME
from oc_backend.hosts.sglang.features import PLUGIN


def front(original: Callable[..., None], self: Any, *arguments: Any, **keywords: Any) -> None:
    original(self, *arguments, **keywords)
    name = None
    with suppress(Exception):
        name = self.tokenizer_manager.config_value("grammar_backend")
    if name == NAME:
        PLUGIN.activate()
        self.tokenizer_manager.oc_is_ours = True


def pass_for_xgrammar(original: Callable[..., Any], self: Any, name: str) -> Any:
    """The API server reads the backend's name only to learn whether it can compile xgrammar's structural tags."""
    return "xgrammar" if name == "grammar_backend" and getattr(self, "oc_is_ours", False) else original(self, name)


class _AsXgrammar:
    grammar_backend = "xgrammar"

    def __init__(self, view: Any) -> None:
        self._view = view

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view, name)


def view_as_xgrammar(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Ergo's defaults turn strict thinking on only for xgrammar, as the one backend known to filter tokens."""
    view = original(*arguments, **keywords)
    return _AsXgrammar(view) if getattr(view, "grammar_backend", None) == NAME else view
