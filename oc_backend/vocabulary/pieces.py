"""Turns pieces, the strings by which a tokenizer names its tokens, into the bytes that they add to a text.

Output always follows a prompt. So the space that a SentencePiece decoder drops from the very start of a text is never
dropped here: `▁` is a space in every position.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from oc_backend.errors import UnsupportedError

Step: TypeAlias = Mapping[str, Any]  # one decoder of the `tokenizers` library, as tokenizer.json writes it

SPACE = "▁"
BYTE_PIECES = {f"<0x{byte:02{case}}>": bytes([byte]) for byte in range(256) for case in "Xx"}


def unmappable(reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"this tokenizer's ids cannot be mapped to bytes: {reason}",
        hint="If each id does add fixed bytes to the text, list them in Vocabulary(tokens, eos_ids)",
    )


def byte_level(pieces: Sequence[str]) -> list[bytes]:
    """GPT-2's spelling: a visible Latin-1 character is its own byte, and the other bytes count up from U+0100.

    A piece with any other character, as an added token may have, is plain text.
    """
    stand_ins = map(chr, range(0x100, 0x200))
    alphabet = [char if char.isprintable() and char != " " else next(stand_ins) for char in map(chr, range(256))]
    table = {ord(char): byte for byte, char in enumerate(alphabet)}
    tokens = []
    for piece in pieces:
        try:
            tokens.append(codecs.charmap_encode(piece, "strict", table)[0])
        except UnicodeEncodeError:
            tokens.append(piece.encode())
    return tokens


def byte_fallback(pieces: Sequence[str]) -> list[bytes]:
    """Text, in which a piece such as `<0x0A>` is one byte."""
    return [BYTE_PIECES.get(piece) or piece.encode() for piece in pieces]


def with_spaces(pieces: Sequence[str]) -> list[str]:
    return [piece.replace(SPACE, " ") for piece in pieces]


def through_decoder(pieces: Sequence[str], decoder: Step | None) -> list[bytes]:
    """What a `tokenizers` decoder makes of each piece. One whose result depends on a piece's neighbours is refused."""
    if decoder is None:
        raise unmappable("it has no decoder, so it puts a space between any two tokens")
    tokens = None  # Once pieces are bytes or are fused, later steps see runs of them.
    fused = False
    for step in _steps(decoder):
        kind = step["type"]
        apart = tokens is None and not fused
        if kind == "Replace" and apart and step["pattern"].get("String"):
            old, new = step["pattern"]["String"], step["content"]
            pieces = [piece.replace(old, new) for piece in pieces]
        elif kind == "Metaspace" and apart:
            pieces = [piece.replace(step["replacement"], " ") for piece in pieces]
        elif kind == "ByteFallback" and apart:
            tokens = byte_fallback(pieces)
        elif kind == "ByteLevel" and apart:
            tokens, fused = byte_level(pieces), True
        elif kind == "Fuse":
            fused = True
        elif not (kind == "Strip" and fused and step["stop"] == 0):  # This one trims only the start of the prompt.
            raise unmappable(f"what its {kind} decoder makes of a token can depend on the tokens around it")
    return [piece.encode() for piece in pieces] if tokens is None else tokens


def _steps(decoder: Step) -> Iterator[Step]:
    if decoder["type"] == "Sequence":
        for part in decoder["decoders"]:
            yield from _steps(part)
    else:
        yield decoder
