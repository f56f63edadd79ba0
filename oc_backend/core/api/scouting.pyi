from typing import Self, final

from oc_backend.core.api.guide import Guide
from oc_backend.vocabulary import Vocabulary

BYTES: bytes

@final
class Scout:
    def __new__(cls, vocabulary: Vocabulary) -> Self: ...
    def explore(self, guide: Guide, seconds: float) -> None: ...
