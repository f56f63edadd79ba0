# Letters, of which most tokens consist, in the three kinds that patterns seldom split.
#
# A *wide* letter is any code point beyond ASCII, but for the blocks with something that `.` or `\S` leaves out.
# A *sign* is any other printable ASCII character that a JSON string need not escape.

from libc.stdint cimport uint8_t

cdef enum:  # A set of kinds is these bits.
    LOWER = 1
    UPPER = 2
    WIDE = 4
    CASED = LOWER | UPPER
    ANY_LETTER = CASED | WIDE
    SIGN = 8
    PLAIN = ANY_LETTER | SIGN

cdef enum:
    ALPHABET = 26
    WIDE_RANGES = 6


cdef struct CodeRange:
    int first
    int last


cdef inline CodeRange wide_range(int index) noexcept nogil:
    cdef int[WIDE_RANGES] firsts = [0xA1, 0x1681, 0x2070, 0x3001, 0xE000, 0xFF00]
    cdef int[WIDE_RANGES] lasts = [0x167F, 0x1FFF, 0x2FFF, 0xD7FF, 0xFEFE, 0x10FFFF]
    return CodeRange(firsts[index], lasts[index])


cdef inline bint is_wide_letter(int code) noexcept nogil:
    cdef int i
    for i in range(WIDE_RANGES):
        if wide_range(i).first <= code <= wide_range(i).last:
            return True
    return False


cdef inline int kind_of_byte(uint8_t byte) noexcept nogil:
    # The kind of letter that the byte could be part of, or 0.
    return LOWER if c"a" <= byte <= c"z" else UPPER if c"A" <= byte <= c"Z" else WIDE if byte >= 0x80 else 0


cdef inline bint is_sign(int byte) noexcept nogil:
    return c" " <= byte <= c"~" and byte != c'"' and byte != c"\\" and not kind_of_byte(byte)


cdef inline uint8_t first_letter(int kind) noexcept nogil:
    return c"a" if kind == LOWER else c"A"
