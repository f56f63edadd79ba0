"""Draws a random output byte by byte, leaning toward what reads well and toward an end."""

from __future__ import annotations

from random import Random

from oc_backend import Constraint, LimitError, UnsupportedError

_ATTEMPTS = 8
_MOST_BYTES = 20_000


def _weight(byte: int, urgency: float) -> float:
    if byte in b'"]})':
        return 2 + 4 * urgency**2
    if byte in b"[{(,":
        return 4 / (1 + urgency)
    if byte in b"\\\t\n\r" or not 32 <= byte < 127:
        return 0.002
    return 1 if chr(byte).islower() or chr(byte).isdigit() else 0.1


def draw(constraint: Constraint, rng: Random) -> str:
    for attempt in range(_ATTEMPTS):
        recognizer, text = constraint.recognizer(), bytearray()
        status = recognizer.advance(b"")
        while len(text) < _MOST_BYTES:
            allowed, urgency = recognizer.allowed_bytes(), min(len(text) / 30 + attempt, 30)
            if status == "accepting" and (not allowed or rng.random() < 0.2 + urgency / 4):
                return text.decode()
            if not allowed:
                raise UnsupportedError("it asks for whole tokens, which cannot be drawn as text")
            text += bytes(rng.choices(allowed, [_weight(byte, urgency) for byte in allowed]))
            status = recognizer.advance(text[-1:])
    raise LimitError(f"no random output ended within {_MOST_BYTES:,} bytes")
