from typing import final

from oc_backend.core.tokens.trie import Tokens
from oc_backend.limits import Limits

@final
class Tables:
    def __new__(cls, tokens: Tokens | None, limits: Limits) -> Tables: ...
    @property
    def lexicon(self) -> object: ...
    @property
    def tokens(self) -> Tokens | None: ...
    @property
    def nbytes(self) -> int: ...
