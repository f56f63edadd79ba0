"""Dates and times in order.

A moment is a *clock*, which has a fixed width but for its fraction of a second, and then an offset, which a date
lacks. Moments compare only at one offset, and so by their clocks, digit by digit.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.rules import Order
from oc_backend.frontends.json_schema.algebra.strings import Language
from oc_backend.frontends.regex import parse
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import ANY_CHAR, ANYTHING, EMPTY, Expr, both, either, negate, repeat, sequence, text
from oc_backend.limits import Limits

WIDTHS = {"date": 10, "time": 8, "date-time": 19}  # of each format's clock, without the fraction

_PLACES = 9  # the most that a fraction is written with
_PARTS = re.compile(r"([^.]*?)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)?")
_UTC = text("Z")


class Moment(NamedTuple):
    whole: str
    fraction: str
    offset: Expr  # the texts that may follow the clock

    @staticmethod
    def of(value: str) -> Moment:
        found = _PARTS.fullmatch(value)
        assert found is not None
        return Moment(found[1], found[2] or "", text(found[3] or ""))


@cache
def _any_offset() -> Expr:
    return parse(r"Z|[+-](?:[01]\d|2[0-3]):[0-5]\d", Limits())


def beyond(moment: Moment, order: Order) -> Expr:
    """Of the moments in one format, those that stand in this order to the given one, and have its offset."""
    fraction = moment.fraction.rstrip("0")
    clock = f"{moment.whole}.{fraction.ljust(_PLACES, '0')}"
    found = []
    for at, char in enumerate(clock):
        first, last = (ord(char) + 1, ord("9")) if order.rises else (ord("0"), ord(char) - 1)
        if char.isdigit() and first <= last:
            found.append(sequence(text(clock[:at]), expr.chars([(first, last)]), ANYTHING))
    for places in range(_PLACES + 1):  # A fraction that stops early is less, unless only zeros are left out.
        if not order.rises if places < len(fraction) else not order.is_strict:
            found.append(sequence(text(clock[: len(moment.whole) + places + (places > 0)]), moment.offset))
    return both(either(*found), sequence(ANYTHING, moment.offset))


def extreme(algebra: Algebra, texts: Expr, format_name: str, greatest: bool) -> Moment | None:
    """The last or the first of some moments, with all the offsets that they have. None if it differs by offset."""
    if format_name == "date":
        found = _extreme_text(algebra, texts, greatest)
        return Moment(found, "", EMPTY) if found else None
    for places in range(_PLACES, -1, -1):
        width = WIDTHS[format_name] + places + (places > 0)
        found = _extreme_text(algebra, both(texts, sequence(repeat(ANY_CHAR, width, width), _UTC)), greatest)
        if found is None:
            continue
        moment = Moment.of(found)._replace(offset=_any_offset())
        if not algebra.is_empty(Language(both(texts, beyond(moment, Order(greatest, is_strict=True))))):
            continue
        if algebra.is_empty(Language(both(sequence(text(found[:-1]), _any_offset()), negate(texts)))):
            return moment
        if algebra.is_empty(Language(both(texts, negate(sequence(ANYTHING, _UTC))))):
            return moment._replace(offset=_UTC)
    return None


def _extreme_text(algebra: Algebra, texts: Expr, greatest: bool) -> str | None:
    """The greatest or the least of some texts that have one length."""
    if algebra.is_empty(Language(texts)):
        return None
    states = languages.states(texts, algebra.limits)
    algebra.spend(len(states))
    chars, moves = [], states[0][1]
    while moves:
        first, last, state = moves[-1] if greatest else moves[0]
        chars.append(chr(last if greatest else first))
        moves = states[state][1]
    return "".join(chars)
