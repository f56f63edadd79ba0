"""Learns in each of vLLM's processes whether the server is ours, and only then imports and patches the rest.

This runs on stock servers too, of any release, so it assumes nothing until it has seen our name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oc_backend.hosts.vllm.config import Process, is_ours
from oc_backend.hosts.vllm.features import KERNEL, PLUGIN


def _activated(owner: Any) -> bool:
    if ours := is_ours(getattr(owner, "vllm_config", None)):
        PLUGIN.activate()
    return ours


def front(original: Callable[..., None], self: Any, *arguments: Any, **keywords: Any) -> None:
    original(self, *arguments, **keywords)
    Process.front = None
    if _activated(self) and getattr(self, "tokenizer", None) is not None:
        from oc_backend.hosts.vllm.front import Front

        Process.front = self.oc_front = Front(self.vllm_config, self.tokenizer)


def engine(original: Callable[..., None], self: Any, *arguments: Any, **keywords: Any) -> None:
    original(self, *arguments, **keywords)
    if _activated(self) and getattr(self, "tokenizer", None) is not None:
        from oc_backend.hosts.vllm.engine import start

        start(self)


def worker(original: Callable[..., Any], self: Any, *arguments: Any, **keywords: Any) -> Any:
    is_compact = _activated(self) and KERNEL not in PLUGIN.fallbacks
    result = original(self, *arguments, **keywords)
    if is_compact:
        from oc_backend.hosts.vllm.worker import start

        start(self)
    return result
