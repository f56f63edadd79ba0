"""vLLM's speculative method `oc`, as its configuration sees it."""

from __future__ import annotations

from typing import Any

from vllm.v1.worker.gpu.spec_decode.speculator_config import SpeculatorConfig

from oc_backend.hosts.seams import NAME, Unfit
from oc_backend.hosts.vllm.features import DRAFTS, PLUGIN

USUAL_DRAFT_TOKENS = 8


class Method(SpeculatorConfig):  # type: ignore[misc]
    speculator_class = "oc_backend.hosts.vllm.speculator.Speculator"

    @classmethod
    def configure(cls, spec: Any) -> None:
        PLUGIN.activate()
        if DRAFTS.name in PLUGIN.fallbacks:
            raise Unfit(f"On vLLM {PLUGIN.version}, {PLUGIN.fallbacks[DRAFTS.name]}")
        if spec.model is not None:
            raise ValueError(f"the speculative method {NAME} takes no model, but was given {spec.model}")
        if spec.enable_adaptive_verification:
            raise ValueError(f"the speculative method {NAME} trims its own drafts: drop enable_adaptive_verification")
        if spec.num_speculative_tokens is None:
            spec.num_speculative_tokens = USUAL_DRAFT_TOKENS
        super().configure(spec)
