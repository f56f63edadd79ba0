"""Reads vLLM's configuration and requests in our terms."""

from __future__ import annotations

import logging
from typing import Any

from oc_backend.hosts.service import Service
from oc_backend.vocabulary.readers import read_eos_ids

logger = logging.getLogger("vllm.oc_backend")  # Under this name, it has vLLM's handlers and level.

# Our kind of constraint, for each field of `StructuredOutputsParams` and, in capitals, each `StructuredOutputOptions`.
KINDS = {"json": "json_schema", "regex": "regex", "choice": "choice", "grammar": "grammar"}
KINDS |= {"structural_tag": "structural_tag", "json_object": "json_object"}


def _options(given: Any) -> dict[str, Any]:
    compact, closed = (getattr(given, f"disable_{name}", False) for name in ("any_whitespace", "additional_properties"))
    return {
        "whitespace": "compact" if compact else getattr(given, "whitespace_pattern", None),
        "additional_properties": False if closed else None,
    }


def _eos_ids(model_config: Any, tokenizer: Any) -> Any:
    """Each request brings its own stop tokens. These serve where there is no request, as in beam search."""
    found = read_eos_ids(tokenizer) or model_config.try_get_generation_config().get("eos_token_id")
    return getattr(model_config.hf_config, "eos_token_id", None) if found in (None, []) else found


def start_service(vllm_config: Any, tokenizer: Any, validates: bool = False) -> Service:
    model = vllm_config.model_config
    options = _options(vllm_config.structured_outputs_config)
    return Service(tokenizer, model.get_vocab_size(), _eos_ids(model, tokenizer), validates, logger, **options)


def read(outputs: Any) -> tuple[str, Any, dict[str, Any]]:
    """The kind, the constraint and the options of a request's `StructuredOutputsParams`."""
    field = next(field for field in KINDS if getattr(outputs, field, None) is not None)
    return KINDS[field], getattr(outputs, field), _options(outputs)
