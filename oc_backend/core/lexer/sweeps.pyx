"""Follows all words at once from a pattern's state, one length at a time, for as long as it treats them alike.

So a table can take a slice's words without reading any of them. `Tables.building` is held.
"""

from libcpp.algorithm cimport find

from oc_backend.core.lexer.effort cimport is_endless, is_inexhaustible, visit
from oc_backend.core.lexer.lexemes cimport Transitions, count_down, shortest_rest, target_of
from oc_backend.core.lexer.runs cimport Run
from oc_backend.core.tokens.letters cimport ALPHABET, ANY_LETTER, LOWER, SIGN, UPPER, WIDE, first_letter, is_sign
from oc_backend.core.tokens.trie cimport classes_of_kinds, is_within
from oc_backend.support.integers cimport UNBOUNDED

cdef enum:
    MOST_STATES = 48  # in a level
    LEVEL_WORK = 2  # for each state of one, and so much more to list its targets:
    TARGETS_WORK = 6


cdef inline int add_state(vector[PatternState*]* states, PatternState* state) except -1 nogil:
    if find(states.begin(), states.end(), state) == states.end():
        states.push_back(state)
    return 0


cdef int add_targets(const Transitions* onward, int kinds, vector[PatternState*]* states) except -1 nogil:
    cdef int kind, byte, last = 0
    for kind in range(LOWER, UPPER + 1):
        for byte in range(first_letter(kind), first_letter(kind) + (ALPHABET if kinds & kind else 0)):
            if byte == first_letter(kind) or onward.choice[byte] != onward.choice[byte - 1]:
                add_state(states, target_of(onward, byte))
    for byte in range(c" ", c"~" + 1 if kinds & SIGN else 0):
        if onward.choice[byte] != last and is_sign(byte):
            last = onward.choice[byte]
            add_state(states, target_of(onward, byte))
    return add_state(states, onward.after_wide) if kinds & WIDE else 0


cdef bint takes_signs(const Transitions* onward) noexcept nogil:
    cdef int byte
    for byte in range(c" ", c"~" + 1):
        if onward.choice[byte] and is_sign(byte):
            return True
    return False


cdef inline bint all_go_on(Sweep* sweep, size_t agreeing, size_t count) noexcept nogil:
    """Whether all of a level's states go on. If only some do, the longer words are not known."""
    sweep.complete &= agreeing == 0 or agreeing == count
    return agreeing == count


cdef int list_following(Lexicon lexicon, Effort* effort, Sweep* sweep, size_t work_limit) except -1 nogil:
    """Find the next level, and tell whether every state of this one takes every letter of the sweep's kinds."""
    cdef const Transitions* onward
    cdef PatternState* state
    cdef size_t takers = 0
    sweep.following.clear()
    for state in sweep.level:
        if effort.work > work_limit or sweep.following.size() > MOST_STATES:
            sweep.complete = False
            return False
        onward = visit(lexicon, effort, state)
        effort.work += TARGETS_WORK
        if is_within(sweep.kinds, onward.all_letters):
            takers += 1
            sweep.complete &= is_within(onward.some_letters, sweep.kinds)
            add_targets(onward, sweep.kinds, &sweep.following)
        else:
            sweep.complete &= not onward.some_letters and not (sweep.kinds & SIGN and takes_signs(onward))
    return all_go_on(sweep, takers, sweep.level.size())


cdef int take_level(Lexicon lexicon, Effort* effort, const TableKey* key, Sweep* sweep, Spot* spot) except -1 nogil:
    """Move the bounds over one more letter, and tell whether the states that follow are all alike to the table."""
    cdef size_t count = sweep.following.size(), fitting = 0, inexhaustible = 0
    cdef int least = 0, most = 0, lowest_need = UNBOUNDED, need = 0, own_need
    cdef PatternState* state
    effort.work += LEVEL_WORK * count
    for state in sweep.following:
        least, most = spot.least, spot.most
        if count_down(spot.state, state, &least, &most):
            fitting += 1
            if not key.sorts or is_inexhaustible(lexicon, effort, state, least, most):
                inexhaustible += 1
            sweep.endless &= not least or is_endless(state, key.free_need != 0)
            sweep.may_end |= state.accepting != 0 and not least
            if key.free_need:
                own_need = spot.chars + 1 + min(shortest_rest(state, least), UNBOUNDED // 2)
                lowest_need, need = min(lowest_need, own_need), max(need, own_need)
    if not all_go_on(sweep, fitting, count):
        return False
    if (need > sweep.free_need and lowest_need != need) or (
        inexhaustible and (inexhaustible < count or sweep.inexhaustible < sweep.length)
    ):
        sweep.complete = False
        return False
    spot.least, spot.most, spot.chars = least, most, spot.chars + 1
    sweep.length += 1
    sweep.inexhaustible += inexhaustible != 0
    sweep.needs.push_back(need if need > sweep.free_need else 0)
    return True


cdef int length_of_run(const Run* run, const TableKey* key, Sweep* sweep) noexcept nogil:
    """How long the words may be for the pattern's syntax to vouch for them, with no state explored."""
    cdef int room = sweep.free_need - sweep.spot.chars if key.free_need else sweep.spot.most
    if sweep.spot.least or key.sorts or not is_within(classes_of_kinds(sweep.kinds), run.classes):
        return 0
    return min(run.length, room if room == UNBOUNDED else room - run.to_end)


cdef void vouch(Sweep* sweep, int length) noexcept nogil:
    sweep.length = sweep.inexhaustible = length
    sweep.complete = False
    sweep.needs.clear()


cdef int sweep_words(Lexicon lexicon, Effort* effort, const TableKey* key, Sweep* sweep) except -1 nogil:
    """Answer what the sweep asks. Its state is between code points."""
    cdef const Transitions* onward = visit(lexicon, effort, sweep.spot.state)
    cdef size_t work_limit = effort.work + sweep.most_work
    cdef Spot spot = sweep.spot
    cdef bint repeats = False
    cdef int vouched
    sweep.endless, sweep.may_end = True, False
    vouched = length_of_run(&onward.run, key, sweep)
    vouch(sweep, 0)
    if vouched < sweep.horizon or not is_within(ANY_LETTER, sweep.kinds):
        sweep.complete = True
        sweep.level.assign(1, spot.state)
        while sweep.length < sweep.horizon and (repeats or list_following(lexicon, effort, sweep, work_limit)):
            if not take_level(lexicon, effort, key, sweep, &spot):
                break
            repeats = sweep.following == sweep.level
            sweep.level = sweep.following
    if not sweep.complete and vouched > sweep.length:
        vouch(sweep, vouched)
    return 0
