"""The vLLM plugin. vLLM has no registry of backends, so it works by the patches that `features` lists."""

from __future__ import annotations

from functools import cache

from oc_backend.hosts import patching, seams
from oc_backend.hosts.vllm import config, features


def register() -> None:
    """The entry point. It is also a platform plugin that finds no platform, since only those run before `LLM(...)`."""
    _listen()
    patching.catch_up()


@cache
def _listen() -> None:
    patching.when_imported("vllm.config.structured_outputs", config.widen)
    patching.when_imported("vllm.config.speculative", config.register_method)
    seams.patch(features.LISTENERS)
