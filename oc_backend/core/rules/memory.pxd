cimport cython
from libc.stdint cimport uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.rules.facts cimport WATCHED_STRING, FactSet, fact, learn
from oc_backend.core.rules.pools cimport Pools
from oc_backend.core.tokens.words cimport Span
from oc_backend.support.bytesets cimport ByteSet, add_byte

cdef enum:  # the scanner's phases
    BETWEEN, IN_STRING, IN_ESCAPE, IN_NUMBER, IN_EXPONENT, IN_LITERAL

cdef enum:
    ITEM_KEY = 0  # in place of a key's hash, for the capture of an array's item


cdef struct Risk:
    # Where a value that must differ from others began: at which byte (-1 for none), and after how many values.
    int offset
    int values


cdef struct Level:
    # An array or object that is open.
    uint64_t contents  # its fingerprint so far
    uint64_t key  # the hash of its current member's
    int parent  # index into `levels`, or -1 outside all brackets
    int offset  # of its bracket, which names the instance
    int values  # how many had ended when its current member began
    int capture  # its newest, or -1
    int outer_capture  # that of the level around it, to which a rule may add from in here
    Risk risk  # the innermost
    Risk outer_risk  # that of the values around it
    uint8_t is_object
    uint8_t wants_key
    uint8_t has_value  # its current member has ended
    uint8_t remembers  # its current member
    uint8_t within  # it is part of a remembered value
    uint8_t is_scarce  # it or an array around it may have no value left for its next item


cdef struct Capture:
    # A remembered member of an object, or a scalar that is remembered in an array.
    uint64_t key
    uint64_t value
    int previous  # the level's capture before it, or -1
    # Offsets into `spellings`. A whole number goes on as digits and ".0", so 1e2 is kept as 1e2100.0.
    int begin
    int written_end
    int digits_end
    int end


cdef struct Cursor:
    # All that a byte may overwrite. The rest of a memory only grows, so restoring this restores everything.
    Level top
    ByteSet endings  # the bytes before the closing quotes of all remembered and watched strings
    uint64_t leaf  # the hash of the string being read, or the leading digits of the number
    uint64_t value  # the fingerprint of the last value
    double number  # ...and its value, if it is a remembered number
    int digit_count  # in `leaf`
    int value_begin  # offsets into the text
    int value_end
    int fresh  # where a string or number last turned out to be like none that is remembered
    int values  # how many have ended, with one more for each bracket opened
    int longest  # the most bytes in a value that a rule may have to repeat
    int largest  # the most values inside any remembered one
    # The sizes of what only grows. `save` fills them in.
    int text_size
    int level_count
    int fact_count
    int capture_count
    int spelling_size
    int branch_count
    uint8_t phase
    uint8_t wants_new  # an ending is being sought whose next definition must make its pool grow
    uint8_t blurred  # a remembered number is so small that its leading digits say nothing


@cython.final
cdef class Memory:
    cdef Cursor cursor
    cdef vector[uint8_t] text  # all the JSON that it has read
    cdef vector[Level] levels  # each as it was when a bracket opened inside it
    cdef FactSet facts
    cdef vector[Capture] captures
    cdef vector[uint8_t] spellings
    cdef Pools pools
    cdef Memory given  # what the program's rules forbid from the start; shared, and never changed after that

    cdef int copy(self, Memory other) except -1 nogil
    cdef void save(self, Cursor* cursor) noexcept nogil
    cdef void restore(self, const Cursor* cursor) noexcept nogil
    cdef void leave(self) noexcept nogil
    cdef int step(self, uint8_t byte, int roles) except -1 nogil
    cdef int end_scalar(self) except -1 nogil
    cdef bint is_repeat(self) noexcept nogil
    cdef bint may_repeat(self, const uint8_t* data, size_t length) noexcept nogil
    cdef bint turns_fresh(self, const uint8_t* data, size_t length) noexcept nogil
    cdef int spell_value(self, Capture* made) except -1 nogil
    cdef int hand_up(self, uint64_t key) except -1 nogil
    cdef const Capture* captured(self, uint64_t key) noexcept nogil
    cdef size_t nbytes(self) noexcept nogil


cdef int find_fingerprint(const uint8_t* text, int length, uint64_t* found) except -1 nogil
cdef int add_spellings(Memory memory, int newest, uint64_t key, vector[Span]* texts) except -1 nogil


cdef inline bint is_risky(const Cursor* cursor, Risk risk) noexcept nogil:
    # Whether the value could still turn out equal to a remembered one.
    return risk.offset > cursor.fresh and cursor.values - risk.values <= cursor.largest


cdef inline bint at_risk(const Cursor* cursor) noexcept nogil:
    return is_risky(cursor, cursor.top.risk)


cdef inline bint is_in_string(const Cursor* cursor) noexcept nogil:
    return cursor.phase == IN_STRING or cursor.phase == IN_ESCAPE


cdef inline bint is_in_number(const Cursor* cursor) noexcept nogil:
    return cursor.phase == IN_NUMBER or cursor.phase == IN_EXPONENT


cdef inline int watch_string(Memory memory, uint64_t hashed, uint8_t last_byte) except -1 nogil:
    # Have masks ask the reader about any token that could end a string as this one. An empty one ends in its quote.
    add_byte(&memory.cursor.endings, last_byte)
    return learn(&memory.facts, fact(WATCHED_STRING, 0, hashed))
