"""The table of odds, in the form that guessing reads without the GIL."""

from oc_backend.core.drafting.measured import PERCENT


def _fractions(percent):
    return [_fractions(each) for each in percent] if isinstance(percent, list) else percent / 100


cdef Odds ODDS = {name: _fractions(percent) for name, percent in PERCENT.items()}


cdef const Odds* odds_table() noexcept nogil:
    return &ODDS
