"""Guesses what stands between JSON's keys and values: commas, brackets, the kind of the next value, and spacing."""

from libc.stdint cimport uint8_t

from oc_backend.core.drafting.cutting cimport NO_TOKEN
from oc_backend.core.drafting.guess cimport end_of, is_fresh
from oc_backend.core.drafting.odds cimport (
    AS_MANY_ITEMS, COMMA_PASSED_UP, FEWER_ITEMS, FIRST_ITEM, FREE_KEYS, HAD_BRACKET, HAD_COMMA, KEYS_AHEAD, LATER_ITEM,
    NO_KEY_AHEAD, ONE_KEY_AHEAD, SECOND_ITEM,
)
from oc_backend.core.drafting.outline cimport (
    AFTER_VALUE, BEFORE_COLON, BEFORE_KEY, IN_SCALAR, Field, Gap, Level, closer_of, gap_before, length_of, top,
)
from oc_backend.core.masking.reader cimport ANY_ROLE, save, unwind
from oc_backend.support.bytesets cimport NO_BYTE, has_byte, next_byte

cdef const uint8_t* VALUE_STARTS = b'"{[t1fn'  # the likeliest kinds first
cdef float STAYS_EMPTY = 0.7  # the odds for an array or object that was so the last time
cdef float BREAKS_LINE = 0.9  # ...and for a brace that the model wrote without a quote

cdef enum:
    VALUE_START_COUNT = 7
    MAIN_KINDS = 5  # `false` goes with `true`, and `null` is rare


cdef int say_gap(Guess guess, uint8_t byte, float* odds) except -1 nogil:
    """Add what is missing of the gap before this byte, as far as the constraint allows. It uses up the odds."""
    cdef Gap wanted = gap_before(&guess.outline, byte)
    cdef Gap* written = &guess.outline.gap
    cdef uint8_t blank
    while True:
        if wanted.breaks and not written.breaks and not written.width:
            blank = c"\n"
        elif wanted.breaks == written.breaks and written.width < wanted.width:
            blank = guess.outline.style.blank if wanted.breaks else c" "
        else:
            return True
        if not has_byte(&guess.allowed, blank):
            return True
        if not guess.say(blank, odds[0]):
            return False
        odds[0] = 1
        guess.reader.next_bytes(&guess.allowed)


cdef int say_spaced(Guess guess, uint8_t byte, float odds) except -1 nogil:
    return say_gap(guess, byte, &odds) and guess.say(byte, odds)


cdef int say_allowed(Guess guess) except -1 nogil:
    """Where the constraint wants something else than was expected, such as whitespace that is not optional."""
    cdef int byte = c" " if has_byte(&guess.allowed, c" ") else next_byte(&guess.allowed, 0)
    return byte != NO_BYTE and guess.say(byte, guess.odds.gap)


cdef bint has_passed_up(Guess guess, uint8_t mark) except -1 nogil:
    """Whether the model's last token could have held this mark too, so that it is unlikely to come."""
    cdef int length = end_of(guess) - guess.last_token_start, token
    if not is_fresh(guess) or guess.outline.phase == IN_SCALAR:
        return False
    guess.history.text.push_back(mark)
    token = guess.cutter.find(&guess.history.text[guess.last_token_start], length + 1)
    guess.history.text.pop_back()
    return token != NO_TOKEN


cdef int judge_keys_ahead(Guess guess) except -1 nogil:
    cdef size_t saves = guess.reader.saved.size()
    cdef int case = FREE_KEYS
    save(guess.reader)
    if guess.reader.step(c",", ANY_ROLE):
        guess.reader.find_positions()
        guess.gather()
        if guess.listed.keys_ahead:
            case = KEYS_AHEAD if guess.listed.keys_ahead > 1 else ONE_KEY_AHEAD
        elif guess.listed.has_keys:
            case = NO_KEY_AHEAD
    unwind(guess.reader, saves)
    return case


cdef int judge_comma(Guess guess) except -1 nogil:
    """What speaks for a comma or against it, where a bracket may come as well."""
    cdef const Level* level = top(&guess.outline)
    cdef const Field* field = guess.field()
    cdef int members = level.members + (guess.outline.phase == IN_SCALAR), case
    if guess.outline.gap.breaks or guess.outline.gap.width or has_passed_up(guess, c","):
        return COMMA_PASSED_UP
    if level.is_object:
        case = judge_keys_ahead(guess)
        if field.follower and case != NO_KEY_AHEAD:
            return HAD_COMMA if field.follower == c"," else HAD_BRACKET
        return case
    if members <= field.members:
        return FEWER_ITEMS if members < field.members else AS_MANY_ITEMS
    return FIRST_ITEM if members == 1 else SECOND_ITEM if members == 2 else LATER_ITEM


cdef int guess_follower(Guess guess, float odds) except -1 nogil:
    """Add the comma or the bracket after a value. `odds` are that the value has ended."""
    cdef uint8_t closer = closer_of(top(&guess.outline))
    cdef bint may_go_on = has_byte(&guess.allowed, c","), may_close = has_byte(&guess.allowed, closer)
    cdef float comma = may_go_on
    if not may_go_on and not may_close:
        return say_allowed(guess)
    if may_go_on and may_close:
        comma = guess.odds.comma[judge_comma(guess)]
    return say_spaced(guess, c",", odds * comma) if comma >= 0.5 else say_spaced(guess, closer, odds * (1 - comma))


cdef int guess_value_start(Guess guess) except -1 nogil:
    """Add the gap before a value, and a byte that says what kind it is. A scalar is left to be guessed whole."""
    cdef const Field* field = guess.field()
    cdef uint8_t byte = 0
    cdef int kinds = 0, at
    cdef float odds = 1
    for at in reversed(range(VALUE_START_COUNT)):
        if has_byte(&guess.allowed, VALUE_STARTS[at]):
            byte, kinds = VALUE_STARTS[at], kinds + (at < MAIN_KINDS)
    if not byte:
        byte = c"1"
    odds = guess.odds.value_start[1 if kinds <= 1 else 2]
    if length_of(field.value) and has_byte(&guess.allowed, guess.history.text[field.value.start]):
        byte, odds = guess.history.text[field.value.start], guess.odds.value_start[0]
    if byte in b"{[" and length_of(field.value) == 2 and guess.history.text[field.value.start] == byte:  # It was empty.
        return say_spaced(guess, byte, odds) and guess.say(guess.history.text[field.value.start + 1], STAYS_EMPTY)
    if byte in b'"{[':
        return say_spaced(guess, byte, odds)
    return say_gap(guess, byte, &odds) and AT_SCALAR


cdef int guess_structure(Guess guess) except -1 nogil:
    """Add the next JSON token's gap and first byte. It may return AT_SCALAR instead of True."""
    cdef uint8_t byte
    if guess.outline.phase == AFTER_VALUE:
        return guess_follower(guess, 1)
    if guess.outline.phase != BEFORE_KEY and guess.outline.phase != BEFORE_COLON:
        return guess_value_start(guess)
    if guess.history.text.back() == c"{" and has_byte(&guess.allowed, c"\n") and has_passed_up(guess, c'"'):
        return guess.say(c"\n", BREAKS_LINE)
    byte = c'"' if guess.outline.phase == BEFORE_KEY else c":"
    if not has_byte(&guess.allowed, byte) and has_byte(&guess.allowed, c"}"):
        byte = c"}"
    return say_spaced(guess, byte, 1) if has_byte(&guess.allowed, byte) else say_allowed(guess)
