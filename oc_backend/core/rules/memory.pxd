cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from oc_backend.core.rules.facts cimport FactSet
from oc_backend.core.network.network cimport Check
from oc_backend.support.storage cimport ByteSet

cdef enum:
    BETWEEN, IN_STRING, IN_ESCAPE, IN_NUMBER, IN_EXPONENT, IN_LITERAL


cdef struct Risk:
    # Where a value that must differ from others began: at which byte (-1 for none), and after how many values.
    int offset
    int values


cdef struct Level:
    # An array or object that is open.
    uint64_t contents  # the fingerprint so far
    uint64_t key
    int parent  # index into `levels`, or -1 outside all brackets
    int offset  # of its bracket, which names the instance
    int values  # how many had ended when its current member began
    int capture  # its newest, or -1
    Risk risk  # the innermost
    Risk outer_risk
    uint8_t is_object
    uint8_t wants_key
    uint8_t has_value
    uint8_t remembers  # its current member
    uint8_t within  # it is part of a remembered value


cdef struct Capture:
    uint64_t key
    uint64_t value
    int previous
    int begin  # spellings[begin:middle] is the text as written; a whole number goes on to `end` as digits and ".0"
    int middle
    int end


cdef struct Cursor:
    # All that a byte may overwrite. The rest of a memory only grows, so restoring this restores everything.
    Level top
    ByteSet endings  # the bytes before the closing quotes of all remembered strings and keys
    uint64_t leaf  # the hash of the string being read, or the leading digits of the number
    uint64_t value  # the fingerprint of the last value
    double number
    int digit_count
    int value_begin
    int value_end
    int fresh  # where a string or number last turned out to be like none that is remembered
    int values
    int largest  # the most values inside any remembered one
    int text_size
    int level_count
    int fact_count
    int capture_count
    int spelling_size
    uint8_t phase
    uint8_t blurred  # a remembered number is so small that its leading digits say nothing


@cython.final
cdef class Memory:
    cdef Cursor cursor
    cdef vector[uint8_t] text
    cdef vector[Level] levels
    cdef FactSet facts
    cdef vector[Capture] captures
    cdef vector[uint8_t] spellings
    cdef Memory given  # what the constraint forbids from the start: declared keys and imported values
    cdef vector[int] slots  # of `given`: the name of each import

    cdef int forbid_keys(self, int shape, keys) except -1
    cdef int forbid_values(self, const uint8_t[::1] array) except -1
    cdef int copy(self, Memory other) except -1 nogil
    cdef void save(self, Cursor* cursor) noexcept nogil
    cdef void restore(self, const Cursor* cursor) noexcept nogil
    cdef void leave(self) noexcept nogil
    cdef int step(self, uint8_t byte, int marks) except -1 nogil
    cdef int passes(self, const Check* check) except -1 nogil
    cdef bint is_key_taken(self, int shape) noexcept nogil
    cdef bint is_exposed(self) noexcept nogil
    cdef bint may_repeat(self, const uint8_t* data, size_t length) noexcept nogil
    cdef const Capture* captured(self, uint64_t key) noexcept nogil
    cdef size_t nbytes(self) noexcept nogil


cdef inline bint is_open(const Cursor* cursor, Risk risk) noexcept nogil:
    # Whether the value could still turn out equal to a remembered one.
    return risk.offset > cursor.fresh and cursor.values - risk.values <= cursor.largest


cdef inline bint at_risk(const Cursor* cursor) noexcept nogil:
    return is_open(cursor, cursor.top.risk)
