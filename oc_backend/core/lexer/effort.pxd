# What one build of a table has cost so far, in units of a node of the trie, and where its walk stands in the lexeme.

from oc_backend.core.lexer.lexemes cimport AT_CHAR, Lexicon, Notes, PatternState, Transitions, transitions_of
from oc_backend.grammar.facts cimport Facts
from oc_backend.support.integers cimport UNBOUNDED

cdef enum:
    INEXHAUSTIBLE_BITS = 32  # no side memory holds 2 ** 32 values
    STATE_WORK = 100  # and so much for each step of its derivative:
    DERIVATIVE_WORK = 2
    SMALL_DERIVATIVE = 200  # steps. Those beyond miss the cache, and count half as much again.


cdef struct Effort:
    size_t build  # Its number, which tells its `Notes` from those of earlier ones.
    size_t work


cdef struct Spot:
    PatternState* state
    int least
    int most
    int chars  # code points started since the walk began


cdef inline const Transitions* visit(Lexicon lexicon, Effort* effort, PatternState* state) except NULL nogil:
    # A state's transitions. Each build pays for them once, whether they are new or not.
    cdef const Transitions* onward = transitions_of(lexicon, state)
    cdef int steps = state.derivative_steps
    if state.notes.build != effort.build:
        state.notes = Notes(effort.build, 0, 0, 0)
        effort.work += STATE_WORK + DERIVATIVE_WORK * steps + max(steps - SMALL_DERIVATIVE, 0)
    return onward


cdef inline int is_inexhaustible(
    Lexicon lexicon, Effort* effort, PatternState* state, int least, int most
) except -1 nogil:
    cdef const Facts* facts = state.options[0]
    if most == UNBOUNDED:
        return facts.longest == UNBOUNDED or (facts.room >= INEXHAUSTIBLE_BITS and not least)
    return visit(lexicon, effort, state).loop_bits * (most - facts.shortest) >= INEXHAUSTIBLE_BITS


cdef inline bint is_endless(const PatternState* state, bint measured) noexcept nogil:
    # See `Table.endless`.
    cdef int i
    for i in range(state.option_count):
        if state.options[i].longest != UNBOUNDED or (measured and not state.options[i].gapless):
            return False
    return True


cdef inline bint is_same_spot(const Spot* one, const Spot* other) noexcept nogil:
    return one.state == other.state and one.least == other.least and one.most == other.most and one.chars == other.chars
