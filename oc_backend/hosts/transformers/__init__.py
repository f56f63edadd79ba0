"""Guided decoding with Hugging Face Transformers."""

from oc_backend.hosts.transformers.generator import Generator, Runtime, from_transformers
from oc_backend.hosts.transformers.processor import LogitsProcessor

__all__ = ["Generator", "LogitsProcessor", "Runtime", "from_transformers"]
