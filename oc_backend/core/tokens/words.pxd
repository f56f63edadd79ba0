from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.support.arena cimport Arena

cdef enum:
    LEVEL_BITS = 4  # a block of level n is an aligned run of 16 ** n spans


cdef struct Span:
    const uint8_t* data
    int length
    int index


cdef struct WordList:
    Span* spans  # sorted, distinct and not empty; `index` is the place in the given list
    int count
    bint nullable
    int levels  # none before `sort_blocks`
    int* blocks  # for each level from 1, `count` indexes: those of the spans, sorted within each block


cdef void sort_spans(vector[Span]* spans) noexcept nogil
cdef int spell(str text, bint quoted, vector[uint8_t]* out) except -1
cdef int load_word_list(Arena* arena, strings, bint quoted, WordList* words) except -1
cdef int sort_blocks(Arena* arena, WordList* words) except -1


cdef inline int first_from(const Span* spans, int low, int high, int depth, int byte) noexcept nogil:
    # Among spans that share `depth` bytes, the first whose next byte is at least `byte`.
    cdef int middle
    while low < high:
        middle = (low + high) >> 1
        if spans[middle].length <= depth or spans[middle].data[depth] < byte:
            low = middle + 1
        else:
            high = middle
    return low
