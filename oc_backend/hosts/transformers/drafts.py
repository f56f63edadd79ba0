"""Feeds a guide's drafts to the assisted decoding of Transformers, which verifies them."""

from __future__ import annotations

from copy import copy, deepcopy
from typing import Any

import torch
from transformers import DynamicCache, GenerationMixin
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.generation import GenerationMode
from transformers.generation.candidate_generator import CandidateGenerator

from oc_backend.core.api.guide import Guide

# On a CPU, a pass over two tokens takes nearly twice as long as one over a single token, and more add little.
_FEWEST_ON_A_CPU = 2


class Candidates(CandidateGenerator):  # type: ignore[misc]
    """For one call of `generate` on one prompt, which is the guide's context."""

    def __init__(self, guide: Guide, prompt_length: int, most_new_tokens: int, count: int) -> None:
        self.num_drafting_tokens = count
        self._guide = guide
        self._prompt_length = prompt_length
        self._most_new_tokens = most_new_tokens

    def get_candidates(self, input_ids: Any, **keywords: Any) -> tuple[Any, None]:
        """With no logits for its candidates, Transformers samples as ever and keeps those that it drew itself."""
        guide = self._guide
        for token in input_ids[0, self._prompt_length + guide.token_count :].tolist():
            if not guide.advance(token):
                return input_ids, None
        tokens = guide.draft(min(self.num_drafting_tokens, self._most_new_tokens - guide.token_count - 1))
        if input_ids.is_cpu and guide.token_count and len(tokens) < min(_FEWEST_ON_A_CPU, self.num_drafting_tokens):
            return input_ids, None
        return torch.cat([input_ids, input_ids.new_tensor([tokens])], dim=1), None

    def update_candidate_strategy(self, input_ids: Any, scores: Any, num_matches: int) -> None:
        """The guide learns from the tokens alone."""


def can_verify(model: Any, settings: dict[str, Any]) -> bool:
    """Whether `generate` with these settings writes the same with drafts, and can take back those that it rejects.

    A setting outside the generation config, such as a caller's own processor, may count on seeing each token once.
    """
    if not isinstance(model, GenerationMixin) or model.config.is_encoder_decoder:
        return False
    config = deepcopy(model.generation_config)
    if config.update(**settings) or config.use_cache is False or config.cache_implementation not in (None, "dynamic"):
        return False
    return (
        config.get_generation_mode() in (GenerationMode.GREEDY_SEARCH, GenerationMode.SAMPLE)
        and config.num_return_sequences in (None, 1)
        and config.guidance_scale in (None, 1)
        and not (config.stop_strings or config.watermarking_config or config.prefill_chunk_size)
        and _has_plain_cache(model)
    )


def _has_plain_cache(model: Any) -> bool:
    if getattr(model, "_supported_generation_modes", None) or not model._supports_default_dynamic_cache():
        return False
    plain = [DynamicLayer]
    if hasattr(DynamicCache, "activate_past_recording"):  # Before that, a full window could not be rolled back.
        plain.append(DynamicSlidingWindowLayer)
    return all(type(layer) in plain for layer in DynamicCache(config=model.config).layers)


def with_candidates(model: Any, candidates: Candidates) -> Any:
    """A twin of the model that shares its weights, and takes these candidates in place of those of prompt lookup."""
    twin = copy(model)
    twin._get_candidate_generator = lambda **keywords: candidates
    return twin
