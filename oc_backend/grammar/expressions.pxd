cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from oc_backend.support.storage cimport Arena, Interner

cdef enum:  # expr.Op, then AT: an expression together with what lies before it
    CHARS, TEXT, SEQUENCE, EITHER, BOTH, NEGATE, REPEAT, AHEAD, AFTER, STEPS, AT

cdef enum:  # the first nodes
    NOTHING, EMPTY, ANY_CHAR, ANYTHING

cdef enum:  # expr.Before
    AT_START = 1
    AT_WORD = 2
    AT_NEWLINE = 4
    AT_OTHER = 8
    ANYWHERE = 15

cdef enum:
    LAST_CHAR = 0x10FFFF
    VAST = 60  # the most room that is told apart


cdef struct Move:
    int first
    int last
    int target


cdef struct Facts:
    uint8_t nullable  # the places (AT_START, ...) where it matches the empty text
    bint opaque  # its emptiness and lengths are known only once it is explored
    bint looks_ahead
    bint looks_back
    bint live
    bint wide  # some text of it may be other than ASCII
    bint gapless  # it has every length from shortest to longest
    int shortest
    int longest
    int depth
    float room  # it has at least 2 ** room texts
    Move* moves  # NULL until derived
    int move_count
    int effort  # of deriving them
    uint8_t* lengths  # NULL until measured: whether it has a text of each length below `known`
    int known
    int period  # from `known - period` on, the lengths repeat
    int index  # scratch for explorations


cdef struct Progression:
    # The rest of a number: `digits` more digits that spell one of first, first + step, ..., last.
    int op
    int digits
    int scale
    int point  # BEFORE_POINT, AT_POINT or AFTER_POINT
    uint64_t first
    uint64_t last
    uint64_t step
    uint64_t moduli[8]
    uint64_t residues[8]  # of the digits already written

cdef enum:
    BEFORE_POINT, AT_POINT, AFTER_POINT


@cython.final
cdef class Expressions:
    cdef Interner nodes
    cdef vector[Facts*] facts
    cdef Arena arena
    cdef vector[int] stack
    cdef vector[int] key

    cdef int add(self, const int* key, int length) except -1 nogil
    cdef int describe(self, int node, Facts* facts) except -1 nogil
    cdef int chars(self, const uint64_t* ends, size_t count) except -1 nogil
    cdef int sequence(self, int head, int tail) except -1 nogil
    cdef int gather(self, int op, size_t base) except -1 nogil
    cdef int negate(self, int node) except -1 nogil
    cdef int repeat(self, int node, int least, int most) except -1 nogil
    cdef int ahead(self, int node) except -1 nogil
    cdef int at(self, int before, int node) except -1 nogil
    cdef int progression(self, Progression* rest) except -1 nogil
    cdef int load(self, bytes program) except -1
    cdef int loosen(self, int node, int* least, int* most) except -1 nogil
    cdef size_t nbytes(self) noexcept nogil
