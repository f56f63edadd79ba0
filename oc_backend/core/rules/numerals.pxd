from libc.stdint cimport uint64_t, uint8_t

cdef enum:
    LEADING_DIGITS = 14  # two texts of one double differ by at most 1 in these


cdef struct Numeral:
    uint64_t fingerprint  # equal for equal values, however they are spelled
    double value


cdef int read_numeral(const uint8_t* text, int length, Numeral* numeral) except -1 nogil
