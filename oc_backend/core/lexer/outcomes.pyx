"""Groups a table's inside tokens by the state that they lead to, which is all that a budget needs to know of them.

An upper bound on the length is left aside, so a group may have tokens that the table lacks. `Tables.building` is held.
"""

from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport AT_CHAR, Lexicon, Transitions, count_down, target_of, transitions_of
from oc_backend.core.tokens.letters cimport WIDE
from oc_backend.core.tokens.parts cimport pack
from oc_backend.core.tokens.trie cimport classes_of_kinds, is_within, labels_of
from oc_backend.support.arena cimport allocate
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport Interner, find, intern, sequence_of

cdef enum:
    MOST_OUTCOMES = 5000  # The tokens that lead to yet other states are in no group.


cdef struct GroupKey:
    PatternState* state
    int64_t least


cdef cppclass Sorting:
    uint64_t wide  # the byte classes beyond ASCII
    Interner keys
    vector[vector[uint32_t]] groups


cdef int walk(Lexicon lexicon, Sorting* sorting, const Node* node, PatternState* state, int least) except -1 nogil:
    cdef const Transitions* onward = transitions_of(lexicon, state)
    cdef const Node* child
    cdef PatternState* target
    cdef GroupKey key
    cdef int i, at, after, most = UNBOUNDED, number
    cdef bint all_alike
    for i in range(node.count):
        child, target, after = node.children + i, target_of(onward, labels_of(node)[i]), least
        if not target or not count_down(state, target, &after, &most):
            continue
        key = GroupKey(target, after)
        number = find(&sorting.keys, <int*>&key, sizeof(key) // sizeof(int))
        if number < 0:
            if sorting.groups.size() == MOST_OUTCOMES:
                continue
            number = intern(&sorting.keys, <int*>&key, sizeof(key) // sizeof(int))
            sorting.groups.resize(number + 1)
        all_alike = not child.count or (
            not after and target.phase == AT_CHAR and is_within(child.classes, transitions_of(lexicon, target).loops)
            and not child.classes & sorting.wide  # A token may end inside a wide character.
        )
        for at in range(child.total if all_alike else child.own):
            sorting.groups[number].push_back(child.entries[at].token)
        if not all_alike:
            walk(lexicon, sorting, child, target, after)
    return 0


cdef Outcomes* sort_by_outcome(TableBuilder builder, const OutcomesKey* key) except NULL nogil:
    cdef Outcomes* outcomes = <Outcomes*>allocate(&builder.arena, sizeof(Outcomes))
    cdef const GroupKey* group
    cdef Outcome* outcome
    cdef Sorting sorting
    cdef int words = builder.tokens.words
    cdef size_t i
    sorting.wide = classes_of_kinds(WIDE)
    walk(builder.lexicon, &sorting, key.node, key.state, key.least)
    outcomes.each = <Outcome*>allocate(&builder.arena, sorting.groups.size() * sizeof(Outcome))
    for i in range(sorting.groups.size()):
        if not sorting.groups[i].empty():
            group, outcome = <const GroupKey*>sequence_of(&sorting.keys, i), outcomes.each + outcomes.count
            outcome.state, outcome.least = group.state, group.least
            pack(&builder.arena, sorting.groups[i].data(), sorting.groups[i].size(), words, &outcome.tokens)
            outcomes.count += 1
    return outcomes
