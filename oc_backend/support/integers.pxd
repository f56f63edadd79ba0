# Small operations on integers.

from libc.stdint cimport uint64_t

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t)
    int count_bits "__builtin_popcountll"(uint64_t)

cdef enum:
    UNBOUNDED = 2147483647  # as a count or a length: there is no bound


cdef inline uint64_t mix(uint64_t left, uint64_t right) noexcept nogil:
    # A hash of two values, in order.
    cdef uint64_t value = (left ^ (left >> 31)) * 0x9E3779B97F4A7C15ULL + right + 0x632BE59BD9B4E019ULL
    value = (value ^ (value >> 32)) * 0xD6E8FEB86659FD93ULL
    return value ^ (value >> 29)
