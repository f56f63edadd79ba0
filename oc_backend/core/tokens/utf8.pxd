# The facts of UTF-8 and UTF-16 that the core leans on.

from libc.stdint cimport uint8_t

cdef enum:
    LAST_ASCII = 0x7F
    FIRST_CONTINUATION = 0x80
    FIRST_LEAD = 0xC2
    LAST_LEAD = 0xF4
    CONTINUATION_BITS = 6
    FIRST_HIGH_SURROGATE = 0xD800
    FIRST_LOW_SURROGATE = 0xDC00
    AFTER_SURROGATES = 0xE000


cdef struct Lead:
    # What a lead byte says of its code point.
    int first
    int last
    int base  # the code point that continuation bytes of all zero bits would make
    int need  # continuation bytes to come


cdef inline bint is_continuation(uint8_t byte) noexcept nogil:
    return byte & 0xC0 == FIRST_CONTINUATION


cdef inline int count_chars(const uint8_t* data, int length) noexcept nogil:
    # How many code points start in these bytes.
    cdef int count = 0, i
    for i in range(length):
        count += not is_continuation(data[i])
    return count


cdef inline Lead read_lead(int byte) noexcept nogil:
    cdef Lead lead
    lead.need = 1 if byte < 0xE0 else 2 if byte < 0xF0 else 3
    lead.base = (byte & (0x3F >> lead.need)) << (CONTINUATION_BITS * lead.need)
    # Overlong forms, surrogates and what lies past the last code point are not UTF-8.
    lead.first = max(lead.base, 0x80 if lead.need == 1 else 0x800 if lead.need == 2 else 0x10000)
    lead.last = min(lead.base + (1 << (CONTINUATION_BITS * lead.need)) - 1, 0xD7FF if byte == 0xED else 0x10FFFF)
    return lead
