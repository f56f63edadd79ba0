from libc.stdint cimport int8_t, uint8_t
from libcpp.string cimport string

cdef enum:  # how far a text has come
    # A number:
    IN_WHOLE_PART
    IN_FRACTION
    AFTER_E
    IN_POWER
    # A moment:
    IN_DATE
    IN_CLOCK
    IN_OFFSET
    AT_WRONG_OFFSET

cdef enum:
    BELOW = 0  # the bound that a value must not be below...
    ABOVE = 1  # ...and the one that it must not be above
    PLAIN = 0  # as a spelling: only digits, or a moment
    SCALED = 2  # with a point or an exponent
    BOUNDS = 4  # one for each side and spelling, at the sum of the two


cdef cppclass Bound:
    # The decimal 0.digits * 10 ** scale. A moment's are all the digits of its clock, and its scale is 0.
    string digits  # with no zero at the end; none for zero
    int scale
    bint is_negative
    bint is_strict
    bint is_set


cdef cppclass Range:
    Bound bounds[BOUNDS]
    string offset  # of a moment
    bint is_moment


cdef struct Prefix:
    # All that matters of a text's beginning, against one range. It has no padding, so it can be hashed.
    int count  # of digits compared; once none is equal to its bound's so far, only whether there are any
    int scale
    int power  # the exponent's digits; of a moment, the bytes of its offset that have come
    int8_t signs[BOUNDS]  # of the first difference from each bound's digits
    uint8_t phase
    uint8_t is_negative
    uint8_t is_power_negative
    uint8_t may_take_power


cdef void clear_range(Range* within) noexcept nogil
cdef int add_source(Range* within, const uint8_t* text, int length, int side, bint is_strict) except -1 nogil
cdef Prefix read_prefix(const Range* within, const uint8_t* text, int length) noexcept nogil
cdef void extend(const Range* within, Prefix* prefix, uint8_t byte) noexcept nogil
cdef bint is_in_range(const Range* within, const Prefix* prefix) noexcept nogil
cdef bint may_get_in_range(const Range* within, const Prefix* prefix, int most_bytes) noexcept nogil
