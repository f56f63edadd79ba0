# Zeroed memory that never moves and is freed all at once, with the object that has the arena as a member.

from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector
from posix.stdlib cimport posix_memalign

cdef extern from "<memory>" nogil:
    cppclass Block "std::shared_ptr<void>":
        void reset(void*, void (*)(void*) noexcept nogil) except +

cdef extern from "<sys/mman.h>" nogil:
    int madvise(void*, size_t, int)

cdef enum:  # words in a chunk, which grows with the arena
    SMALLEST_CHUNK = 128
    LARGEST_CHUNK = 8192

cdef enum:
    HUGE_PAGE = 2 << 20  # bytes. An arena that has so many goes on in huge pages, which spare faults and TLB misses.
    PREFER_HUGE_PAGES = 14  # Linux's MADV_HUGEPAGE. It is only advice, so nothing is lost where it is refused.


cdef cppclass Arena:
    # It must itself start zeroed, as a member of an extension class does.
    vector[vector[uint64_t]] chunks
    vector[Block] huge_chunks
    uint64_t* spare  # the unused part of the newest shared chunk
    size_t left  # words in it
    size_t nbytes


cdef inline int add_huge_chunk(Arena* arena) except -1 nogil:
    cdef void* block = NULL
    arena.huge_chunks.resize(arena.huge_chunks.size() + 1)
    if posix_memalign(&block, HUGE_PAGE, HUGE_PAGE):
        raise MemoryError()
    arena.huge_chunks.back().reset(block, free)
    madvise(block, HUGE_PAGE, PREFER_HUGE_PAGES)
    memset(block, 0, HUGE_PAGE)
    arena.spare, arena.left, arena.nbytes = <uint64_t*>block, HUGE_PAGE // 8, arena.nbytes + HUGE_PAGE
    return 0


cdef inline int add_chunk(Arena* arena, size_t words) except -1 nogil:
    arena.chunks.resize(arena.chunks.size() + 1)
    arena.chunks.back().resize(words)
    arena.nbytes += 8 * words
    return 0


cdef inline void* allocate(Arena* arena, size_t size) except NULL nogil:
    cdef size_t words = size // 8 + 1, chunk
    if words > arena.left:
        chunk = min(max(arena.nbytes // 16, <size_t>SMALLEST_CHUNK), <size_t>LARGEST_CHUNK)
        if arena.nbytes >= HUGE_PAGE and words <= 2 * LARGEST_CHUNK:
            add_huge_chunk(arena)
        elif words > chunk // 2:  # A large block has a chunk to itself.
            add_chunk(arena, words)
            return arena.chunks.back().data()
        else:
            add_chunk(arena, chunk)
            arena.spare, arena.left = arena.chunks.back().data(), chunk
    arena.spare += words
    arena.left -= words
    return arena.spare - words


cdef inline void* keep(Arena* arena, const void* data, size_t size) except NULL nogil:
    cdef void* copy = allocate(arena, size)
    if size:
        memcpy(copy, data, size)
    return copy
