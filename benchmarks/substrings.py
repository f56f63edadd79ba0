"""Quoting from a long text with `%regex`, beside llguidance."""

from __future__ import annotations

import json
import random
from argparse import Namespace
from time import perf_counter

import oc_backend as oc
from benchmarks import peers, tokens
from benchmarks.measuring import apart, ratio, table

CASES = [(50_000, "chars"), (50_000, "words"), (5_000_000, "chars"), (5_000_000, "words")]
QUOTES, QUOTE_WORDS = 10, 30


def words_of(size: int) -> list[str]:
    """Words of the vocabulary, as frequent as Zipf's law has them, that come to about this many bytes."""
    words = [token.decode() for token in tokens.text_tokens() if token[:1] == b" " and token[1:].isalpha()][:30_000]
    drawn = random.Random(0).choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=size // 3)
    return [f" {word}" for word in "".join(drawn)[:size].split()]


def roomy_llguidance(size: int, bitmask: object) -> peers.Compile:
    """With its limits raised, as it refuses these texts by default."""
    from llguidance import LLMatcher, LLParserLimits

    tokenizer, vast = peers.llguidance_tokenizer(size), 1 << 40
    limits = LLParserLimits(initial_lexer_fuel=vast, step_lexer_fuel=vast, max_lexer_states=vast, max_grammar_size=vast)

    def compile_(_: str, grammar: str) -> peers.Starter:
        matcher = LLMatcher(tokenizer, grammar, log_level=0, limits=limits)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return peers.llguidance_starter(matcher, bitmask)

    return compile_


def _measure(name: str, size: int, unit: str) -> tuple[float, float]:
    """Milliseconds to the first mask, and microseconds a step over quotes that each start afresh."""
    words, rng = words_of(size), random.Random(1)
    grammar = f"start: %regex {json.dumps({f'substring_{unit}': ''.join(words)})}"
    starts = [rng.randrange(len(words) - QUOTE_WORDS) for _ in range(QUOTES)]
    quotes = [tokens.encoding().encode_ordinary("".join(words[at : at + QUOTE_WORDS])) for at in starts]
    compile_ = (peers.ours if name == "oc" else roomy_llguidance)(tokens.LLAMA, oc.allocate_bitmask(1, tokens.LLAMA))
    started = perf_counter()
    start = compile_("grammar", grammar)
    start()[0]()
    first_mask, stepping = perf_counter() - started, 0.0
    for quote in quotes:
        fill, advance = start()
        started = perf_counter()
        for token in quote:
            fill()
            if not advance(token):
                raise RuntimeError(f"{name} refused a quote")
        stepping += perf_counter() - started
    return first_mask * 1e3, stepping * 1e6 / sum(map(len, quotes))


def run(_: Namespace) -> str:
    tokens.text_tokens()
    rows = []
    for size, unit in CASES:
        (our_first, our_step), (first, step) = (apart(_measure, name, size, unit) for name in ("oc", "llguidance"))
        text = f"{size // 1000:,} KB by {unit}"
        rows.append([text, our_first, first, ratio(our_first, [first]), our_step, step, ratio(our_step, [step])])
    return table(["text", "first mask, ms", "llguidance", "speed-up", "step, µs", "llguidance", "speed-up"], rows)
