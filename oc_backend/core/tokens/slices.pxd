cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.tokens.trie cimport Node, Tokens, byte_class
from oc_backend.support.arena cimport Arena
from oc_backend.support.locks cimport SharedMemo


cdef struct SliceKey:
    const Node* node  # the trie's root, or one of its children
    uint64_t classes
    int longest  # Tokens of more code points count as mixed.
    # Where the run stands, which rules out some of the tokens that leave it:
    uint16_t quoted  # in a JSON string
    uint16_t only_ascii  # nothing but ASCII can come next


cdef struct Slice:
    uint64_t classes
    int longest
    uint32_t* row  # the tokens made of those classes alone
    Node* mixed  # the trie of the tokens that start in the classes and leave them; NULL if there are too many


@cython.final
cdef class Slices:
    cdef Tokens tokens
    cdef uint64_t wide_classes  # those of the bytes beyond ASCII
    cdef SharedMemo slices
    cdef mutex cutting
    cdef Arena arena  # owns the slices and the rows
    cdef vector[uint32_t*] rows  # for each count of code points; see `shorter`
    cdef size_t nbytes  # atomic

    cdef Slice* get(self, SliceKey key) except? NULL nogil
    cdef const uint32_t* shorter(self, int most) except NULL nogil


cdef inline bint is_covered(const Slice* slice_, uint8_t first_byte) noexcept nogil:
    return (byte_class(first_byte) & slice_.classes) != 0
