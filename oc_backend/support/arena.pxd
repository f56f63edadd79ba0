# Zeroed memory that never moves and is freed all at once, with the object that has the arena as a member.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef enum:  # words in a chunk, which grows with the arena
    SMALLEST_CHUNK = 128
    LARGEST_CHUNK = 8192


cdef cppclass Arena:
    # It must itself start zeroed, as a member of an extension class does.
    vector[vector[uint64_t]] chunks
    uint64_t* spare  # the unused part of the newest shared chunk
    size_t left  # words in it
    size_t nbytes


cdef inline int add_chunk(Arena* arena, size_t words) except -1 nogil:
    arena.chunks.resize(arena.chunks.size() + 1)
    arena.chunks.back().resize(words)
    arena.nbytes += 8 * words
    return 0


cdef inline void* allocate(Arena* arena, size_t size) except NULL nogil:
    cdef size_t words = size // 8 + 1, chunk
    if words > arena.left:
        chunk = min(max(arena.nbytes // 16, <size_t>SMALLEST_CHUNK), <size_t>LARGEST_CHUNK)
        if words > chunk // 2:  # A large block has a chunk to itself.
            add_chunk(arena, words)
            return arena.chunks.back().data()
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
