"""The SGLang plugin: one more entry in its registry of grammar backends, and the patches that `features` lists."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from oc_backend.hosts import patching, seams
from oc_backend.hosts.seams import NAME
from oc_backend.hosts.sglang.features import BASE, CHOICES, COMPACT, LISTENERS, PLUGIN


@cache
def register() -> None:
    """The entry point. It runs on stock servers too, of any release."""
    if f" --grammar-backend {NAME} " in f" {' '.join(sys.argv)} ".replace("=", " "):
        try:
            PLUGIN.require()  # Later, this would be a traceback from each scheduler, once it has loaded the model.
        except seams.Unfit as error:
            sys.exit(str(error))
    patching.when_imported(CHOICES, _calling("add_grammar_backend_choices", [NAME]))
    patching.when_imported(BASE, _calling("register_grammar_backend", NAME, _create))
    seams.patch(LISTENERS)


def _calling(function: str, *arguments: Any) -> Callable[[ModuleType], None]:
    def call(module: ModuleType) -> None:
        if hasattr(module, function):
            getattr(module, function)(*arguments)

    return call


def _create(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any, *_: Any, **__: Any) -> Any:
    PLUGIN.activate()
    from oc_backend.hosts.sglang.backend import create
    from oc_backend.hosts.sglang.requests import start_service

    service = start_service(tokenizer, vocab_size, eos_token_ids)
    if COMPACT not in PLUGIN.fallbacks:
        from sglang.srt.runtime_context import get_device

        from oc_backend.hosts.sglang.masks import Channel

        Channel(service, get_device().device)
    return create(service, tokenizer)
