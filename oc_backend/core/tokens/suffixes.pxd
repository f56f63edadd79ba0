# A *symbol* is a byte, with STARTS_CHUNK set on the first of each chunk; TEXT_END closes a text.

cimport cython
from libc.stdint cimport uint16_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.support.bytesets cimport ByteSet, add_byte

cdef enum:
    STARTS_CHUNK = 256
    TEXT_END = 512


cdef struct Suffixes:
    const uint16_t* symbols
    const int* starts  # of the suffixes that begin with a chunk, sorted by their symbols
    int count
    int longest_rest  # the most bytes that a beginning can need to become whole
    const int* reaches  # of quotes: for each symbol, the bytes in the longest one that starts there


@cython.final
cdef class SuffixIndex:
    cdef vector[uint16_t] symbols
    cdef vector[int] starts
    cdef vector[int] reaches
    cdef Suffixes suffixes


cdef SuffixIndex index_chunks(chunks)
cdef SuffixIndex index_quotes(tuple texts, bint quoted, const int* reaches)


cdef inline int symbol_at(const Suffixes* suffixes, int suffix, int depth) noexcept nogil:
    return suffixes.symbols[suffixes.starts[suffix] + depth]


cdef inline int first_suffix_from(const Suffixes* suffixes, int low, int high, int depth, int symbol) noexcept nogil:
    # Among suffixes that share `depth` symbols, the first whose next one is at least `symbol`.
    cdef int middle
    while low < high:
        middle = (low + high) >> 1
        if symbol_at(suffixes, middle, depth) < symbol:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline int end_of_symbol(const Suffixes* suffixes, int low, int high, int depth) noexcept nogil:
    # The end of the suffixes from `low` that share its next symbol. They are most often few, so it gallops.
    cdef int symbol = symbol_at(suffixes, low, depth), stride = 1
    while low + stride < high and symbol_at(suffixes, low + stride, depth) == symbol:
        low += stride
        stride *= 4
    return first_suffix_from(suffixes, low + 1, min(low + stride, high), depth, symbol + 1)


cdef inline void add_next_symbols(
    const Suffixes* suffixes, int low, int high, int depth, ByteSet* found
) noexcept nogil:
    # Adds the bytes with which these suffixes go on.
    while low < high and symbol_at(suffixes, low, depth) != TEXT_END:
        add_byte(found, <uint8_t>symbol_at(suffixes, low, depth))
        low = end_of_symbol(suffixes, low, high, depth)
