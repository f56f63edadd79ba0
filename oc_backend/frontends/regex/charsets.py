"""Sets of code points as sorted ranges: their algebra, the named sets, and letter case."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TypeAlias

from oc_backend.grammar.expr import LAST_CHAR

Ranges: TypeAlias = tuple[tuple[int, int], ...]

_LAST_CASED = 0x1FFFF


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    end = -2
    for low, high in sorted(ranges):
        if low > end + 1:
            merged.append((low, high))
            end = high
        elif high > end:
            merged[-1] = (merged[-1][0], high)
            end = high
    return tuple(merged)


def complement(ranges: Ranges) -> Ranges:
    gaps = []
    start = 0
    for low, high in (*ranges, (LAST_CHAR + 1, 0)):
        if low > start:
            gaps.append((start, low - 1))
        start = high + 1
    return tuple(gaps)


def difference(left: Ranges, right: Ranges) -> Ranges:
    return complement(union(complement(left) + right))


def overlap(left: Iterable[tuple[int, int]], right: Iterable[tuple[int, int]]) -> bool:
    """Whether the two sets, whose ranges may be in any order, share a member."""
    merged = union(left)
    return difference(merged, union(right)) != merged


def _pairs(ends: str) -> Ranges:
    return tuple(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))


POSIX = {
    "alnum": _pairs("09AZaz"),
    "alpha": _pairs("AZaz"),
    "ascii": _pairs("\0\x7f"),
    "blank": _pairs("\t\t  "),
    "cntrl": _pairs("\0\x1f\x7f\x7f"),
    "digit": _pairs("09"),
    "graph": _pairs("!~"),
    "lower": _pairs("az"),
    "print": _pairs(" ~"),
    "punct": _pairs("!/:@[`{~"),
    "space": _pairs("\t\r  "),
    "upper": _pairs("AZ"),
    "word": _pairs("09AZ__az"),
    "xdigit": _pairs("09AFaf"),
}
WORD = POSIX["word"]
_SPACES = _pairs("\t\r  \xa0\xa0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000")
SPACE = union(_SPACES + _pairs("\x85\x85"))
ECMA_SPACE = _SPACES + _pairs("\ufeff\ufeff")
ALL = ((0, LAST_CHAR),)
DOT = complement(_pairs("\n\n"))
ECMA_DOT = complement(_pairs("\n\n\r\r\u2028\u2029"))


@cache
def _every_char() -> str:
    """All code points in order. Each plane is the first one with its third byte changed."""
    plane = bytearray(4 << 16)
    plane[0::4] = bytes(range(256)) * 256
    plane[1::4] = b"".join(bytes([high]) * 256 for high in range(256))
    planes = []
    for number in range((LAST_CHAR >> 16) + 1):
        plane[2::4] = bytes([number]) * (1 << 16)
        planes.append(plane.decode("utf-32-le", "surrogatepass"))
    return "".join(planes)


@lru_cache(maxsize=256)
def unicode_property(name: str) -> Ranges | None:
    """The members of a general category, script or binary property; None if there is none of that name."""
    import regex

    try:
        runs = regex.compile(rf"(\p{{{name}}}+)|\P{{{name}}}+", cache_pattern=False)
    except (regex.error, OverflowError):  # It reads a name such as "inf" as a number.
        return None
    return tuple((run.start(), run.end() - 1) for run in runs.finditer(_every_char()) if run.lastindex)


@cache
def _case_pairs() -> list[tuple[int, int]]:
    """Every ordered pair of code points that simple case folding makes equal, sorted."""
    alike: dict[str, list[int]] = {}
    for start in range(0, _LAST_CASED, 128):
        block = _every_char()[start : start + 128]
        if block.casefold() != block.upper():
            for char in block:
                alike.setdefault(char.casefold(), []).append(ord(char))
    return sorted((one, other) for codes in alike.values() for one in codes for other in codes if one != other)


def other_cases(ranges: Iterable[tuple[int, int]], across_ascii: bool) -> list[tuple[int, int]]:
    """The members in their other cases. Only `across_ascii` pairs `k` with the Kelvin sign and `s` with the long s."""
    found = []
    for low, high in ranges:
        for first, last, shift in ((65, 90, 32), (97, 122, -32)):
            if low <= last and first <= high:
                found.append((max(low, first) + shift, min(high, last) + shift))
        if high > 0x7F or across_ascii:
            pairs = _case_pairs()
            for one, other in pairs[bisect_left(pairs, (low, 0)) : bisect_left(pairs, (high + 1, 0))]:
                if across_ascii or min(one, other) > 0x7F:
                    found.append((other, other))
    return found
