from typing import final

from oc_backend.vocabulary import Vocabulary

CONTINUATIONS: bytes
__pyx_capi__: dict[str, object]

@final
class Tokens:
    def __new__(cls, vocabulary: Vocabulary) -> Tokens: ...
    @property
    def vocabulary(self) -> Vocabulary: ...
