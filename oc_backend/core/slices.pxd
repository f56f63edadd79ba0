cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from oc_backend.core.trie cimport Node, Tokens, byte_class
from oc_backend.grammar.storage cimport Arena, Interner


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

    cdef Slice* get(self, uint64_t classes, bint quoted) except? NULL nogil
    cdef const uint32_t* shorter(self, int most) except NULL nogil


cdef inline bint is_covered(const Slice* slice_, uint8_t first_byte) noexcept nogil:
    return (byte_class(first_byte) & slice_.classes) != 0
