"""Draws a random output byte by byte or token by token, leaning toward what reads well and toward an end."""

from __future__ import annotations

from random import Random

from oc_backend import Constraint, Guide, LimitError, UnsupportedError, Vocabulary

_ATTEMPTS = 8
_MOST_BYTES = 20_000
_LOWEST_IDS = 384  # Most vocabularies begin with their single bytes, and so with every closing mark.
_RANDOM_IDS = 64


def _weight(byte: int, urgency: float) -> float:
    if byte in b'"]})':
        return 2 + 4 * urgency**2
    if byte in b"[{(,":
        return 4 / (1 + urgency)
    if byte in b"\\\t\n\r" or not 32 <= byte < 127:
        return 0.002
    return 1 if chr(byte).islower() or chr(byte).isdigit() else 0.1


def _urgency(text: bytearray, attempt: int = 0) -> float:
    return min(len(text) / 30 + attempt, 30)


def _stops(rng: Random, urgency: float) -> bool:
    return rng.random() < 0.2 + urgency / 4


def draw(constraint: Constraint, rng: Random) -> str:
    for attempt in range(_ATTEMPTS):
        recognizer, text = constraint.recognizer(), bytearray()
        status = recognizer.advance(b"")
        while len(text) < _MOST_BYTES:
            allowed, urgency = recognizer.allowed_bytes(), _urgency(text, attempt)
            if status == "accepting" and (not allowed or _stops(rng, urgency)):
                return text.decode()
            if not allowed:
                raise UnsupportedError("it asks for whole tokens, which cannot be drawn as text")
            text += bytes(rng.choices(allowed, [_weight(byte, urgency) for byte in allowed]))
            status = recognizer.advance(text[-1:])
    raise LimitError(f"no random output ended within {_MOST_BYTES:,} bytes")


def byte_vocabulary() -> Vocabulary:
    """Each byte is a token, and there is one stop token."""
    return Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_ids=[256])


def draw_tokens(guide: Guide, vocabulary: Vocabulary, rng: Random) -> str:
    """Runs a guide that has a budget to its end. Each step weighs only some of the allowed tokens."""
    text = bytearray()
    while True:
        allowed, urgency = guide.allowed_tokens().tolist(), _urgency(text)
        rest = allowed[_LOWEST_IDS:]
        some = allowed[:_LOWEST_IDS] + rng.sample(rest, min(len(rest), _RANDOM_IDS))
        going_on = [token for token in some if token not in vocabulary.eos_ids]
        if guide.is_accepting() and (not going_on or _stops(rng, urgency)):
            guide.advance(vocabulary.eos_ids[0])
            return text.decode(errors="backslashreplace")
        spellings = [vocabulary.tokens[token] for token in going_on]
        weights = [min((_weight(byte, urgency) for byte in spelling), default=1) for spelling in spellings]
        (token,) = rng.choices(going_on, weights)
        guide.advance(token)
        text += vocabulary.tokens[token]
