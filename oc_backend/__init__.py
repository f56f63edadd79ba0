"""Exact, fast guided decoding for vLLM and SGLang."""

from oc_backend.bitmask import allocate_bitmask, apply_bitmask
from oc_backend.compiler import Compiler
from oc_backend.constraint import Constraint
from oc_backend.core.batch import advance_guides, fill_bitmasks
from oc_backend.core.guide import Guide
from oc_backend.core.recognizer import Recognizer
from oc_backend.errors import ConstraintError, LimitError, MalformedError, UnsatisfiableError, UnsupportedError
from oc_backend.limits import Limits
from oc_backend.refusal import Refusal
from oc_backend.report import Report
from oc_backend.vocabulary import Vocabulary

__all__ = [
    "Compiler",
    "Constraint",
    "ConstraintError",
    "Guide",
    "LimitError",
    "Limits",
    "MalformedError",
    "Recognizer",
    "Refusal",
    "Report",
    "UnsatisfiableError",
    "UnsupportedError",
    "Vocabulary",
    "advance_guides",
    "allocate_bitmask",
    "apply_bitmask",
    "fill_bitmasks",
]
