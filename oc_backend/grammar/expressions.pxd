# A node is the number that an Interner gave to its key. The key starts with the node's `Op`:
#
#   CHARS     first, last, first, last, ...   one code point from sorted ranges that do not touch
#   TEXT                                      only EMPTY; a longer literal is a sequence of CHARS
#   SEQUENCE  head, tail                      the head is never itself a sequence
#   EITHER    member, member, ...             sorted; with no members, it is NOTHING
#   BOTH      member, member, ...             sorted
#   NEGATE    body
#   REPEAT    body, least, most
#   AHEAD     body
#   AFTER     before
#   AT        body, before
#   STEPS     the other fields of a `Progression`
#   SEALED    body
#   GREEDY    body
#   AUTOMATON source, label, target, ...      no expression: it only tells one automaton's states from another's
#   STATE     automaton, number, shortest, label, target, label, target, ...
#
# Making a node may move every key. So read a key through the accessors below, and keep no pointer into one.

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from oc_backend.grammar.facts cimport Facts, Move
from oc_backend.grammar.progressions cimport Progression
from oc_backend.support.arena cimport Arena
from oc_backend.support.interner cimport Interner, length_of, sequence_of


cpdef enum Op:
    CHARS
    TEXT
    SEQUENCE
    EITHER
    BOTH
    NEGATE
    REPEAT
    AHEAD
    AFTER
    STEPS
    SEALED
    GREEDY
    AUTOMATON
    STATE  # in no program: a state of an automaton
    AT  # in no program: an expression that looks back, together with what lies before it


cpdef enum Before:
    # What lies just before a position, as flags. A word character is one of [A-Za-z0-9_].
    START = 1
    WORD = 2
    NEWLINE = 4
    OTHER = 8


cdef enum:  # The first nodes of every store.
    NOTHING  # no text
    EMPTY  # only the empty text
    ANY_CHAR
    ANYTHING

cdef enum:
    LAST_CHAR = 0x10FFFF
    FIRST_SURROGATE = 0xD800  # No expression matches a surrogate.
    LAST_SURROGATE = 0xDFFF


cdef struct CharRange:
    int first
    int last


cdef struct Arc:
    # A text of the node `label` leads to the node `target`: a STATE of the same automaton, or EMPTY for its end.
    int label
    int target

cdef enum:
    STATE_FIELDS = 4  # in a STATE's key, before its arcs


@cython.final
cdef class Expressions:
    cdef Interner nodes
    cdef vector[Facts*] facts  # by node
    cdef Arena arena  # owns the facts and all that they point to, which therefore never move
    cdef vector[int] stack  # operands on their way to `gather`; each caller pops what it pushed
    cdef vector[int] key  # scratch for a key of variable length

    cdef int add(self, const int* key, int length) except -1 nogil
    cdef int describe(self, int node, Facts* facts) except -1 nogil
    cdef int chars(self, const uint64_t* ends, size_t count) except -1 nogil
    cdef int sequence(self, int head, int tail) except -1 nogil
    cdef int gather(self, int op, size_t base) except -1 nogil
    cdef int negate(self, int node) except -1 nogil
    cdef int repeat(self, int node, int least, int most) except -1 nogil
    cdef int ahead(self, int node) except -1 nogil
    cdef int sealed(self, int node) except -1 nogil
    cdef int greedy(self, int node) except -1 nogil
    cdef int at(self, int before, int node) except -1 nogil
    cdef int progression(self, Progression* rest) except -1 nogil
    cdef int loosen(self, int node, int* least, int* most) except -1 nogil
    cdef size_t nbytes(self) noexcept nogil


cdef inline int pop(Expressions store) noexcept nogil:
    cdef int node = store.stack.back()
    store.stack.pop_back()
    return node


cdef inline Op op_of(Expressions store, int node) noexcept nogil:
    return <Op>sequence_of(&store.nodes, node)[0]


cdef inline int head_of(Expressions store, int sequence) noexcept nogil:
    return sequence_of(&store.nodes, sequence)[1]


cdef inline int tail_of(Expressions store, int sequence) noexcept nogil:
    return sequence_of(&store.nodes, sequence)[2]


cdef inline int first_factor(Expressions store, int node) noexcept nogil:
    # Any node can be read as a sequence: this, and then `other_factors`.
    return head_of(store, node) if op_of(store, node) == SEQUENCE else node


cdef inline int other_factors(Expressions store, int node) noexcept nogil:
    return tail_of(store, node) if op_of(store, node) == SEQUENCE else EMPTY


cdef inline int member_count(Expressions store, int node) noexcept nogil:
    return length_of(&store.nodes, node) - 1


cdef inline int member_of(Expressions store, int node, int index) noexcept nogil:
    return sequence_of(&store.nodes, node)[1 + index]


cdef inline int body_of(Expressions store, int node) noexcept nogil:
    return sequence_of(&store.nodes, node)[1]


cdef inline int least_of(Expressions store, int repeat) noexcept nogil:
    return sequence_of(&store.nodes, repeat)[2]


cdef inline int most_of(Expressions store, int repeat) noexcept nogil:
    return sequence_of(&store.nodes, repeat)[3]


cdef inline int before_of(Expressions store, int node) noexcept nogil:
    return sequence_of(&store.nodes, node)[2 if op_of(store, node) == AT else 1]


cdef inline int range_count(Expressions store, int chars) noexcept nogil:
    return (length_of(&store.nodes, chars) - 1) // 2


cdef inline CharRange range_of(Expressions store, int chars, int index) noexcept nogil:
    cdef const int* ends = sequence_of(&store.nodes, chars) + 1
    return CharRange(ends[2 * index], ends[2 * index + 1])


cdef inline bint has_char(Expressions store, int chars, int code) noexcept nogil:
    cdef int* ends = sequence_of(&store.nodes, chars) + 1
    cdef int passed = upper_bound(ends, ends + 2 * range_count(store, chars), code) - ends
    # The code lies in a range if it has passed that range's first end only, or is its last end.
    return passed % 2 == 1 or (passed > 0 and ends[passed - 1] == code)


cdef inline int automaton_of(Expressions store, int state) noexcept nogil:
    return sequence_of(&store.nodes, state)[1]


cdef inline int distance_to_end(Expressions store, int state) noexcept nogil:
    return sequence_of(&store.nodes, state)[3]


cdef inline int arc_count(Expressions store, int state) noexcept nogil:
    return (length_of(&store.nodes, state) - STATE_FIELDS) // 2


cdef inline Arc arc_of(Expressions store, int state, int index) noexcept nogil:
    return (<Arc*>(sequence_of(&store.nodes, state) + STATE_FIELDS))[index]


cdef inline Progression progression_of(Expressions store, int steps) noexcept nogil:
    cdef Progression rest
    memcpy(&rest, sequence_of(&store.nodes, steps), sizeof(rest))
    return rest
