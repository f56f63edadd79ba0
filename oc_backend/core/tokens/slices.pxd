cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.trie cimport Node, Tokens, byte_class
from oc_backend.support.storage cimport Arena, Interner


cdef enum:  # where a run stands, which rules out some of the tokens that leave it
    QUOTED = 1  # in a JSON string
    NARROW = 2  # nothing but ASCII can come next


cdef struct Slice:
    uint64_t classes
    uint32_t* row
    Node* mixed  # the trie of the tokens that start in the classes and leave them; NULL if there are too many


@cython.final
cdef class Slices:
    cdef Tokens tokens
    cdef Arena arena
    cdef Interner keys
    cdef vector[Slice*] slices
    cdef vector[uint32_t*] rows
    cdef uint64_t wide_classes

    cdef Slice* get(self, const Node* node, uint64_t classes, int place) except? NULL nogil
    cdef const uint32_t* shorter(self, int most) except NULL nogil


cdef inline bint is_covered(const Slice* slice_, uint8_t first_byte) noexcept nogil:
    return (byte_class(first_byte) & slice_.classes) != 0
