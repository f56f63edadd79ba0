"""Sets of tokens, and their union into a mask row."""

from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset

from oc_backend.support.arena cimport allocate, keep
from oc_backend.support.integers cimport lowest_bit

cdef extern from *:
    ctypedef void simd_void "OC_SIMD void"

cdef enum:
    WORDS_PER_ID = 8  # setting one listed bit costs about as much as merging this many words of a row
    CACHE_LINE = 64


cdef uint32_t* new_row(Arena* arena, int words) except NULL nogil:
    """An empty row, which starts a cache line."""
    cdef char* block = <char*>allocate(arena, words * sizeof(uint32_t) + CACHE_LINE)
    return <uint32_t*>(block + (-<uintptr_t>block) % CACHE_LINE)


cdef int pack(Arena* arena, const uint32_t* ids, size_t count, int words, Part* part) except -1 nogil:
    cdef uint32_t* row
    cdef size_t i
    part.count, part.dense = count, count * WORDS_PER_ID > <size_t>words
    if part.dense:
        part.data = row = new_row(arena, words)
        for i in range(count):
            set_bit(row, ids[i])
    elif count:
        part.data = <uint32_t*>keep(arena, ids, count * sizeof(uint32_t))
    return 0


cdef int unpack(const Part* part, int words, vector[uint32_t]* ids) except -1 nogil:
    cdef uint32_t bits
    cdef int i
    if not part.dense:
        ids.insert(ids.end(), part.data, part.data + part.count)
        return 0
    for i in range(words):
        bits = part.data[i]
        while bits:
            ids.push_back(32 * i + lowest_bit(bits))
            bits &= bits - 1
    return 0


cdef simd_void merge(uint32_t* row, const uint32_t* more, int words) noexcept nogil:
    cdef int i
    for i in range(words):
        row[i] |= more[i]


cdef void add_part(uint32_t* row, const Part* part, int words) noexcept nogil:
    cdef int i
    if part.dense:
        merge(row, part.data, words)
    else:
        for i in range(part.count):
            set_bit(row, part.data[i])


cdef void write_parts(vector[Part]* parts, uint32_t* row, int words) noexcept nogil:
    """Overwrite the row with the union. The first dense part is copied, which spares clearing the row."""
    cdef const uint32_t* last = NULL
    cdef Part part
    for part in parts[0]:
        if part.dense and part.data != last:
            if last:
                merge(row, part.data, words)
            else:
                memcpy(row, part.data, words * sizeof(uint32_t))
            last = part.data
    if not last:
        memset(row, 0, words * sizeof(uint32_t))
    for part in parts[0]:
        if not part.dense:
            add_part(row, &part, words)
