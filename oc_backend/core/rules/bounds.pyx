"""Compares a number or a moment with earlier ones, a byte at a time.

A number must be in order twice: as the decimal that it is, and as it is parsed, which for plain digits is the exact
integer and for any other spelling the nearest double. So each source gives a decimal bound for each of the two
spellings, and only decimals are compared from then on. Rounding is monotonic, so a decimal from a double's shortest
spelling on parses to no less than that double.
"""

from libc.math cimport INFINITY, fabs, isinf, nextafter
from libc.stdio cimport snprintf
from libc.stdlib cimport atoi
from libc.string cimport memchr, memset

from oc_backend.core.rules.numerals cimport Numeral, read_numeral

cdef double EVERY_INTEGER = 2.0 ** 53  # Below this, each is a double.

cdef enum:
    EXACT_DIGITS = 15  # A double's shortest spelling has up to two more.
    LONGEST_TEXT = 400
    OFFSET_BYTES = 6  # as in +01:00


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return c"0" <= byte <= c"9"


cdef inline int sign_of(int difference) noexcept nogil:
    return (difference > 0) - (difference < 0)


cdef int read_decimal(const char* text, int length, Bound* found) except -1 nogil:
    """Any byte but a digit, a sign or an exponent's letter is taken for the point, as locales differ in that."""
    cdef bint is_whole_part = True
    cdef int at
    found.digits.clear()
    found.scale, found.is_negative, found.is_set = 0, text[0] == c"-", True
    for at in range(found.is_negative, length):
        if text[at] in b"eE":
            found.scale += atoi(string(text + at + 1, length - at - 1).c_str())
            break
        if not is_digit(text[at]):
            is_whole_part = False
        elif text[at] != c"0" or not found.digits.empty():
            found.digits.push_back(text[at])
            found.scale += is_whole_part
        elif not is_whole_part:
            found.scale -= 1
    drop_zeros(found)
    return 0


cdef inline void drop_zeros(Bound* bound) noexcept nogil:
    while not bound.digits.empty() and bound.digits.back() == c"0":
        bound.digits.pop_back()


cdef int spell_shortest(double value, Bound* found) except -1 nogil:
    cdef char[LONGEST_TEXT] text
    cdef Numeral parsed
    cdef int places, length
    for places in range(0 if fabs(value) < 1e-300 else EXACT_DIGITS - 1, EXACT_DIGITS + 2):  # Tiny ones have fewer.
        read_decimal(text, snprintf(text, sizeof(text), "%.*e", places, value), found)
        length = snprintf(text, sizeof(text), "0%se%d", found.digits.c_str(), found.scale - <int>found.digits.size())
        read_numeral(<const uint8_t*>text, length, &parsed)
        if parsed.value == fabs(value):
            break
    return 0


cdef int spell_whole(double value, Bound* found) except -1 nogil:
    cdef char[LONGEST_TEXT] text
    return read_decimal(text, snprintf(text, sizeof(text), "%.0f", value), found)


cdef inline int side_of_zero(bint is_zero, bint is_negative) noexcept nogil:
    return 0 if is_zero else -1 if is_negative else 1


cdef int compare_bounds(const Bound* one, const Bound* other) noexcept nogil:
    cdef int ours = side_of_zero(one.digits.empty(), one.is_negative)
    cdef int theirs = side_of_zero(other.digits.empty(), other.is_negative)
    if ours != theirs:
        return sign_of(ours - theirs)
    return ours * sign_of(one.scale - other.scale if one.scale != other.scale else one.digits.compare(other.digits))


cdef inline int inward(int side) noexcept nogil:
    """The direction in which a bound on this side gets tighter."""
    return 1 if side & ABOVE == 0 else -1


cdef int tighten(Range* within, int place, Bound* bound, bint is_strict) except -1 nogil:
    cdef Bound* old = &within.bounds[place]
    cdef int order = inward(place) * compare_bounds(bound, old) if old.is_set else 1
    if order > 0 or (order == 0 and is_strict):
        old[0] = bound[0]
        old.is_strict = is_strict
    return 0


cdef int add_number(Range* within, const uint8_t* text, int length, int side, bint is_strict) except -1 nogil:
    cdef bint is_plain = not (memchr(text, c".", length) or memchr(text, c"e", length) or memchr(text, c"E", length))
    cdef Bound written, parsed, double_
    cdef Numeral numeral
    cdef double nearest  # that a text with a point or an exponent may parse to
    cdef int order = 0  # of the source's double to the source as it is parsed
    read_decimal(<const char*>text, length, &written)
    read_numeral(text, length, &numeral)
    tighten(within, PLAIN + side, &written, is_strict)
    tighten(within, SCALED + side, &written, is_strict)
    if fabs(numeral.value) >= EVERY_INTEGER:
        spell_whole(numeral.value, &parsed)
        if is_plain:
            order = inward(side) * compare_bounds(&parsed, &written)
        else:
            tighten(within, PLAIN + side, &parsed, is_strict)
    nearest = numeral.value
    if order < 0 or (order == 0 and is_strict):
        nearest = nextafter(nearest, inward(side) * INFINITY)
    elif order == 0:
        return 0
    if isinf(nearest):  # No text parses to that, so any bound past the last double will do.
        read_decimal(b"1e309", 5, &double_)
        double_.is_negative = nearest < 0
    else:
        spell_shortest(nearest, &double_)
    tighten(within, SCALED + side, &double_, False)
    if fabs(numeral.value) < EVERY_INTEGER:
        tighten(within, PLAIN + side, &double_, False)
    return 0


cdef int add_moment(Range* within, const uint8_t* text, int length, int side, bint is_strict) except -1 nogil:
    """`text` is without its quotes."""
    cdef int end = length, at
    cdef Bound clock
    if memchr(text, c":", length):
        end -= 1 if text[length - 1] == c"Z" else OFFSET_BYTES
    within.is_moment = True
    within.offset.assign(<const char*>text + end, length - end)
    clock.scale, clock.is_negative, clock.is_set = 0, False, True
    for at in range(end):
        if is_digit(text[at]):
            clock.digits.push_back(text[at])
    drop_zeros(&clock)
    return tighten(within, PLAIN + side, &clock, is_strict)


cdef void clear_range(Range* within) noexcept nogil:
    cdef int place
    within.is_moment = False
    for place in range(BOUNDS):
        within.bounds[place].is_set = False


cdef int add_source(Range* within, const uint8_t* text, int length, int side, bint is_strict) except -1 nogil:
    """Bound the range on one side by a JSON number or string."""
    if text[0] == c'"':
        return add_moment(within, text + 1, length - 2, side, is_strict)
    return add_number(within, text, length, side, is_strict)


cdef Prefix read_prefix(const Range* within, const uint8_t* text, int length) noexcept nogil:
    cdef Prefix prefix
    cdef int at
    memset(&prefix, 0, sizeof(prefix))
    prefix.phase = IN_DATE if within.is_moment else IN_WHOLE_PART
    for at in range(BOUNDS):
        prefix.signs[at] = not within.bounds[at].is_set
    for at in range(length):
        extend(within, &prefix, text[at])
    return prefix


cdef inline void compare_digit(const Range* within, Prefix* prefix, uint8_t digit) noexcept nogil:
    cdef bint is_equal_to_some = False
    cdef const string* digits
    cdef int place, theirs
    for place in range(BOUNDS):
        if not prefix.signs[place]:
            digits = &within.bounds[place].digits
            theirs = digits.c_str()[prefix.count] if prefix.count < <int>digits.size() else c"0"
            prefix.signs[place] = sign_of(digit - theirs)
            is_equal_to_some |= not prefix.signs[place]
    prefix.count = prefix.count + 1 if is_equal_to_some else 1


cdef void extend_moment(const Range* within, Prefix* prefix, uint8_t byte) noexcept nogil:
    if byte == c'"' or prefix.phase == AT_WRONG_OFFSET:
        return
    if prefix.phase == IN_OFFSET or (prefix.phase == IN_CLOCK and byte in b"Z+-"):
        prefix.phase = IN_OFFSET if within.offset.c_str()[prefix.power] == byte else AT_WRONG_OFFSET
        prefix.power += 1
    elif is_digit(byte):
        compare_digit(within, prefix, byte)
    elif byte == c":":
        prefix.phase = IN_CLOCK


cdef void extend(const Range* within, Prefix* prefix, uint8_t byte) noexcept nogil:
    """The byte is one that the value's pattern takes."""
    if within.is_moment:
        extend_moment(within, prefix, byte)
    elif prefix.phase >= AFTER_E:
        prefix.phase = IN_POWER
        prefix.is_power_negative |= byte == c"-"
        prefix.power = 10 * prefix.power + byte - c"0" if is_digit(byte) else 0
    elif not is_digit(byte):
        prefix.is_negative |= byte == c"-"
        prefix.phase = IN_FRACTION if byte == c"." else AFTER_E if byte != c"-" else IN_WHOLE_PART
    elif prefix.count or byte != c"0":
        compare_digit(within, prefix, byte)
        if prefix.phase == IN_WHOLE_PART:
            prefix.scale += 1
            prefix.may_take_power = prefix.scale == 1  # The scientific form is normalised.
    elif prefix.phase == IN_FRACTION:
        prefix.scale -= 1


cdef inline int scale_of(const Prefix* prefix) noexcept nogil:
    if prefix.phase != IN_POWER:
        return prefix.scale
    return prefix.scale + (-prefix.power if prefix.is_power_negative else prefix.power)


cdef int compare_whole(const Range* within, const Prefix* prefix, int place) noexcept nogil:
    """The sign of the value less a bound, if the text ended here."""
    cdef const Bound* bound = &within.bounds[place]
    cdef int by_digits = prefix.signs[place] or -(prefix.count < <int>bound.digits.size()), ours, theirs
    if within.is_moment:
        return by_digits
    ours = side_of_zero(not prefix.count, prefix.is_negative)
    theirs = side_of_zero(bound.digits.empty(), bound.is_negative)
    if ours != theirs:
        return sign_of(ours - theirs)
    return ours * (sign_of(scale_of(prefix) - bound.scale) or by_digits)


cdef bint is_in_range(const Range* within, const Prefix* prefix) noexcept nogil:
    """Whether the text is, if it ends here."""
    cdef int first = PLAIN if within.is_moment or prefix.phase == IN_WHOLE_PART else SCALED, place
    for place in range(first, first + 2):
        if within.bounds[place].is_set:
            if inward(place) * compare_whole(within, prefix, place) < within.bounds[place].is_strict:
                return False
    return prefix.phase != AT_WRONG_OFFSET


cdef bint may_meet(const Range* within, const Prefix* prefix, int place, int most_bytes) noexcept nogil:
    """False only if no way to go on can bring a number to the right side of a bound, or onto it."""
    cdef const Bound* bound = &within.bounds[place]
    cdef int wanted = inward(place) * (-1 if prefix.is_negative else 1)  # 1 if its size must be at least the bound's
    cdef int scale = scale_of(prefix)
    if bound.digits.empty() or bound.is_negative != prefix.is_negative:
        return wanted > 0 or (bound.digits.empty() and not prefix.count)
    if prefix.phase == IN_POWER:
        if wanted == (-1 if prefix.is_power_negative else 1):
            return True
    elif prefix.may_take_power or (not prefix.count and (wanted < 0 or prefix.phase == IN_WHOLE_PART)):
        return True
    elif prefix.phase == IN_WHOLE_PART and wanted > 0:
        scale += min(most_bytes, LONGEST_TEXT)
    return wanted * (sign_of(scale - bound.scale) or prefix.signs[place]) >= 0


cdef bint may_get_in_range(const Range* within, const Prefix* prefix, int most_bytes) noexcept nogil:
    """False only if no text that goes on for up to so many bytes is in the range."""
    cdef bint[BOUNDS] may
    cdef int place
    if prefix.phase >= IN_OFFSET:
        return is_in_range(within, prefix)
    for place in range(BOUNDS):
        if within.is_moment or not within.bounds[place].is_set:
            may[place] = not within.bounds[place].is_set or inward(place) * prefix.signs[place] >= 0
        else:
            may[place] = may_meet(within, prefix, place, most_bytes)
    if within.is_moment or (prefix.phase == IN_WHOLE_PART and may[PLAIN + BELOW] and may[PLAIN + ABOVE]):
        return may[PLAIN + BELOW] and may[PLAIN + ABOVE]
    return may[SCALED + BELOW] and may[SCALED + ABOVE]
