"""The Llama 3 vocabulary, and smaller and larger ones made from it."""

from __future__ import annotations

import random
from functools import cache
from importlib.metadata import distribution

import tiktoken
from tiktoken.load import load_tiktoken_bpe

import oc_backend as oc

LLAMA = 128_256
SPECIALS = 256
_PIECES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@cache
def encoding(size: int = LLAMA) -> tiktoken.Encoding:
    """Below Llama's size, its first merges. Above it, also pairs of its words. The last id is the end."""
    ranks = load_tiktoken_bpe(str(distribution("llama-models").locate_file("llama_models/llama3/tokenizer.model")))
    tokens = dict.fromkeys(sorted(ranks, key=ranks.__getitem__)[: size - SPECIALS])
    rng, words = random.Random(0), [token for token in tokens if token.strip().isalpha()][:20_000]
    while len(tokens) < size - SPECIALS:
        tokens[rng.choice(words) + rng.choice(words).strip()] = None
    special = {f"<|special{number}|>": number for number in range(size - SPECIALS, size)}
    merges = {token: number for number, token in enumerate(tokens)}
    return tiktoken.Encoding(f"llama{size}", pat_str=_PIECES, mergeable_ranks=merges, special_tokens=special)


@cache
def text_tokens(size: int = LLAMA) -> list[bytes]:
    return list(encoding(size).decode_tokens_bytes(range(size - SPECIALS)))


def vocabulary(size: int = LLAMA) -> oc.Vocabulary:
    return oc.Vocabulary(text_tokens(size), eos_ids=[size - 1], size=size)
