"""The bytes of every token id, and which ids are not text."""

from __future__ import annotations

import hashlib
import operator
from array import array
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property

MAX_SIZE = 1 << 24


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Vocabulary:
    """An immutable table from token ids to bytes.

    `tokens[i]` is what id `i` adds to the output, and `size` is the width of the logits. Ids past the given tokens are
    padding, held as `b""`. An id counts as text only if it has bytes and is not in `special_ids`, which always includes
    `eos_ids`. A special id keeps its spelling, so that a structural tag or a grammar can name it.
    """

    tokens: tuple[bytes, ...]
    eos_ids: tuple[int, ...]
    special_ids: frozenset[int]
    size: int

    def __init__(
        self,
        tokens: Iterable[bytes],
        eos_ids: int | Iterable[int],
        special_ids: Iterable[int] = (),
        size: int | None = None,
    ) -> None:
        table = _token_table(tokens)
        size = len(table) if size is None else _integer("size", size)
        if not 0 < size <= MAX_SIZE:
            raise ValueError(f"a vocabulary holds 1 to {MAX_SIZE:,} tokens, not {size:,}")
        if size < len(table):
            raise ValueError(f"size is {size:,}, but there are {len(table):,} tokens")
        stops = _ids("eos_ids", eos_ids, size)
        if not stops:
            raise ValueError("eos_ids is empty, so no output could ever end")
        vars(self).update(
            tokens=table + (b"",) * (size - len(table)),
            eos_ids=stops,
            special_ids=frozenset(_ids("special_ids", special_ids, size) + stops),
            size=size,
        )

    @classmethod
    def from_tokenizer(
        cls, tokenizer: object, size: int | None = None, eos_ids: int | Iterable[int] | None = None
    ) -> Vocabulary:
        """The vocabulary of a Hugging Face, tiktoken, SentencePiece or Mistral tokenizer, or of an engine's wrapper.

        `size` is the width of the logits: it pads a shorter tokenizer, and drops the ids that the model cannot emit.
        `eos_ids` defaults to the tokenizer's own. Raises `UnsupportedError` if the ids do not stand for fixed bytes.
        """
        from oc_backend.vocabulary.readers import read_eos_ids, read_table

        tokens, special_ids = read_table(tokenizer)
        size = len(tokens) if size is None else _integer("size", size)
        stops = read_eos_ids(tokenizer) if eos_ids is None else eos_ids
        if eos_ids is None and not stops:
            raise ValueError("the tokenizer names no end-of-sequence token; pass eos_ids")
        return cls(tokens[:size], stops, (token for token in special_ids if 0 <= token < size), size)

    @cached_property
    def digest(self) -> str:
        """A hash of the content, in hexadecimal: equal exactly for equal vocabularies, in any process."""
        numbers = [self.size, len(self.eos_ids), len(self.special_ids), *self.eos_ids, *sorted(self.special_ids)]
        content = hashlib.sha256(array("I", numbers))
        content.update(array("I", map(len, self.tokens)))
        content.update(b"".join(self.tokens))
        return content.hexdigest()

    def __len__(self) -> int:
        return self.size

    def __eq__(self, other: object) -> bool:
        return self.digest == other.digest if isinstance(other, Vocabulary) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.size:,} ids, {len(self.special_ids):,} special, eos_ids={list(self.eos_ids)}>"


def _token_table(tokens: Iterable[bytes]) -> tuple[bytes, ...]:
    if isinstance(tokens, (str, bytes, Mapping, Set)) or not isinstance(tokens, Iterable):
        raise TypeError(
            f"tokens must list each id's bytes in order, not be a {type(tokens).__name__}. "
            "For a tokenizer, use Vocabulary.from_tokenizer"
        )
    table = tuple(tokens)
    if set(map(type, table)) <= {bytes}:
        return table
    for index, token in enumerate(table):
        if not isinstance(token, (bytes, bytearray, memoryview)):
            raise TypeError(f"tokens[{index}] must be bytes, not {type(token).__name__}")
    return tuple(map(bytes, table))


def _integer(name: str, value: object) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    return operator.index(value)


def _ids(name: str, ids: int | Iterable[int], size: int) -> tuple[int, ...]:
    """The ids in their order, each once."""
    given = ids if isinstance(ids, Iterable) else [ids]
    unique = tuple(dict.fromkeys(_integer(f"each of {name}", token) for token in given))
    for token in unique:
        if not 0 <= token < size:
            raise ValueError(f"{name} holds {token}, but ids run from 0 to {size - 1}")
    return unique
