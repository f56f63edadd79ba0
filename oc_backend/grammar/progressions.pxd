# The numbers of `expr.steps`, read digit by digit.
#
# What is left of an arithmetic progression after a digit is again one, over fewer digits. So a state is a few
# integers, however large the step is.

from libc.stdint cimport uint64_t
from libc.string cimport memset

cdef extern from *:
    ctypedef unsigned long long uint128_t "unsigned __int128"

cdef enum:
    MOST_MODULI = 8
    LONGEST_GAP = 256  # Non-multiples of MOST_MODULI numbers are never this far apart, unless there are none.

cdef enum:  # where the next character is
    BEFORE_POINT
    AT_POINT  # just after the point, where a digit must come
    AFTER_POINT


cdef struct Progression:
    # The rest of a number: `digits` more digits that spell one of first, first + step, ..., last.
    # It is also the key of its node, so it has no padding, and unused moduli and residues are zero.
    int op  # Op.STEPS
    int digits
    int scale  # how many of the number's digits follow the point
    int point
    uint64_t first
    uint64_t last
    uint64_t step
    uint64_t moduli[MOST_MODULI]  # the whole number may be a multiple of none of these
    uint64_t residues[MOST_MODULI]  # the value of the digits already written, under each modulus


cdef inline bint may_end_here(const Progression* rest) noexcept nogil:
    # Only zeros of the fraction may be left out.
    return rest.first == 0 and rest.point != AT_POINT and rest.digits <= rest.scale


cdef inline bint is_left_out(const Progression* rest, uint64_t value) noexcept nogil:
    # Whether ending with this value makes the whole number a multiple of a modulus.
    cdef int i
    for i in range(MOST_MODULI):
        if rest.moduli[i] and value % rest.moduli[i] == (rest.moduli[i] - rest.residues[i]) % rest.moduli[i]:
            return True
    return False


cdef inline bint normalise(Progression* rest) noexcept nogil:
    # Move `first` to a value that is not left out and `last` onto a step, so that equal rests have equal keys.
    # False if no value remains.
    cdef int _
    for _ in range(LONGEST_GAP):
        if rest.first > rest.last or not is_left_out(rest, rest.first):
            break
        if rest.last - rest.first < rest.step:
            return False
        rest.first += rest.step
    if rest.first > rest.last or is_left_out(rest, rest.first):
        return False
    rest.last -= (rest.last - rest.first) % rest.step
    if rest.first == rest.last:
        rest.step = 1
        memset(rest.moduli, 0, sizeof(rest.moduli))
        memset(rest.residues, 0, sizeof(rest.residues))
    return True


cdef inline bint take_character(Progression* rest, int code) noexcept nogil:
    # Change the rest to what is left after a digit or the point. False if that character cannot come next.
    cdef uint64_t place_value = 1, digit_value
    cdef uint128_t first = rest.first
    cdef int i, _
    if rest.point == BEFORE_POINT and rest.digits == rest.scale:
        rest.point = AT_POINT
        return code == c"."
    if not c"0" <= code <= c"9":
        return False
    rest.digits -= 1
    if rest.point == AT_POINT:
        rest.point = AFTER_POINT
    for _ in range(rest.digits):
        place_value *= 10
    # The values that start with this digit run from digit_value up to digit_value + place_value.
    digit_value = place_value * (code - c"0")
    if first < digit_value:
        first += (digit_value - first + rest.step - 1) // rest.step * rest.step
    if first > rest.last or first - digit_value >= place_value:
        return False
    rest.first = <uint64_t>(first - digit_value)
    rest.last = min(rest.last - digit_value, place_value - 1)
    for i in range(MOST_MODULI):
        if rest.moduli[i]:
            rest.residues[i] = <uint64_t>((<uint128_t>rest.residues[i] + digit_value) % rest.moduli[i])
    return True
