from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.support.arena cimport Arena


cdef struct Part:
    # A set of tokens: a row of bits if it is dense, else a list of ids.
    const uint32_t* data
    int count  # of a row, only whether it may have any
    bint dense


cdef uint32_t* new_row(Arena* arena, int words) except NULL nogil
cdef int pack(Arena* arena, const uint32_t* ids, size_t count, int words, Part* part) except -1 nogil
cdef int unpack(const Part* part, int words, vector[uint32_t]* ids) except -1 nogil
cdef void add_part(uint32_t* row, const Part* part, int words) noexcept nogil
cdef void write_parts(vector[Part]* parts, uint32_t* row, int words) noexcept nogil


cdef inline bint has_bit(const uint32_t* row, uint32_t token) noexcept nogil:
    return (row[token >> 5] >> (token & 31)) & 1


cdef inline void set_bit(uint32_t* row, uint32_t token) noexcept nogil:
    row[token >> 5] |= 1U << (token & 31)


cdef inline void clear_bit(uint32_t* row, uint32_t token) noexcept nogil:
    row[token >> 5] &= ~(1U << (token & 31))
