"""Reads vLLM's configuration and requests in our terms."""

from __future__ import annotations

from typing import Any

from oc_backend.hosts.service import Service

_KINDS = {"json": "json_schema", "regex": "regex", "choice": "choice", "grammar": "grammar"}
_KINDS |= {"structural_tag": "structural_tag", "json_object": "json_object"}


def _options(given: Any) -> dict[str, Any]:
    return {
        "whitespace": "compact" if given.disable_any_whitespace else getattr(given, "whitespace_pattern", None),
        "additional_properties": False if given.disable_additional_properties else None,
    }


def start_service(vllm_config: Any, tokenizer: Any, validates: bool = False) -> Service:
    size = vllm_config.model_config.get_vocab_size()
    return Service(tokenizer, size, None, validates, **_options(vllm_config.structured_outputs_config))


def read(outputs: Any) -> tuple[str, Any, dict[str, Any]]:
    """The kind, the constraint and the options of a request's `StructuredOutputsParams`."""
    field = next(field for field in _KINDS if getattr(outputs, field) is not None)
    return _KINDS[field], getattr(outputs, field), _options(outputs)
