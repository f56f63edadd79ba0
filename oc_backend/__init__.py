"""Exact, fast guided decoding for vLLM and SGLang."""

from oc_backend.bitmask import allocate_bitmask, apply_bitmask
from oc_backend.errors import ConstraintError, LimitError, MalformedError, UnsatisfiableError, UnsupportedError
from oc_backend.limits import Limits
from oc_backend.vocabulary import Vocabulary

__all__ = [
    "ConstraintError",
    "LimitError",
    "Limits",
    "MalformedError",
    "UnsatisfiableError",
    "UnsupportedError",
    "Vocabulary",
    "allocate_bitmask",
    "apply_bitmask",
]
