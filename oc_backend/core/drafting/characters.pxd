# The classes of bytes that guessing and cutting go by. Every byte of a wide character counts as a letter.

from libc.stdint cimport uint8_t


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return c"0" <= byte <= c"9"


cdef inline bint is_lower(uint8_t byte) noexcept nogil:
    return c"a" <= byte <= c"z"


cdef inline bint is_letter(uint8_t byte) noexcept nogil:
    return is_lower(byte) or c"A" <= byte <= c"Z" or byte >= 0x80


cdef inline bint is_in_word(uint8_t byte) noexcept nogil:
    return is_letter(byte) or is_digit(byte)


cdef inline bint is_line_break(uint8_t byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t" or is_line_break(byte)


cdef inline bint is_mark(uint8_t byte) noexcept nogil:
    return not is_in_word(byte) and not is_blank(byte)


cdef inline bint is_in_scalar(uint8_t byte) noexcept nogil:
    # Whether it can be part of a JSON number, true, false or null.
    return is_digit(byte) or byte in b"+-.Eaeflnrstu"
