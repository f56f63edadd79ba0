"""Guided decoding with Hugging Face Transformers."""

from oc_backend.hosts.transformers.generator import Answer, Generator, Runtime, from_transformers
from oc_backend.hosts.transformers.processor import LogitsProcessor

__all__ = ["Answer", "Generator", "LogitsProcessor", "Runtime", "from_transformers"]
