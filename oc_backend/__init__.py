"""Exact, fast guided decoding for vLLM and SGLang."""

from typing import TYPE_CHECKING, Any

from oc_backend.compiling.compiler import Compiler
from oc_backend.compiling.constraint import Constraint
from oc_backend.compiling.report import Report
from oc_backend.core.api.batch import advance_guides, fill_bitmasks
from oc_backend.core.api.bitmask import allocate_bitmask, apply_bitmask
from oc_backend.core.api.drafts import draft_guides
from oc_backend.core.api.guide import Guide
from oc_backend.core.api.recognizer import Recognizer
from oc_backend.core.masking.refusal import Refusal
from oc_backend.errors import (
    ConstraintError,
    LimitError,
    MalformedError,
    TruncatedError,
    UnsatisfiableError,
    UnsupportedError,
)
from oc_backend.limits import Limits
from oc_backend.vocabulary import Vocabulary

if TYPE_CHECKING:
    from oc_backend.hosts.transformers import Generator as Generator
    from oc_backend.hosts.transformers import LogitsProcessor as LogitsProcessor
    from oc_backend.hosts.transformers import from_transformers as from_transformers

__version__ = "0.1.0"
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
    "TruncatedError",
    "UnsatisfiableError",
    "UnsupportedError",
    "Vocabulary",
    "advance_guides",
    "allocate_bitmask",
    "apply_bitmask",
    "draft_guides",
    "fill_bitmasks",
]


def __getattr__(name: str) -> Any:
    """These need torch, which is imported only when one of them is used."""
    if name not in ("Generator", "LogitsProcessor", "from_transformers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    try:
        return getattr(import_module("oc_backend.hosts.transformers"), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"oc_backend.{name} needs {error.name}: install the transformers extra") from error
