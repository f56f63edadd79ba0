from collections.abc import Sequence

from oc_backend.core.api.compact.sender import Sender
from oc_backend.core.api.guide import Guide

def fill_tree(
    sender: Sender, request: int, guide: Guide, tokens: Sequence[int], children: Sequence[int], siblings: Sequence[int]
) -> bool: ...
