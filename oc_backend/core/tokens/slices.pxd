cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.trie cimport Node
from oc_backend.support.arena cimport Arena

cdef enum:
    GROUPS = 4


cdef struct Group:
    # The words of a slice that have the same kinds of letters.
    int kinds
    const uint32_t* ids  # the shortest first
    const int* ends  # for each length up to the slice's `longest`, how many have at most so many letters
    const uint32_t* row  # the same ids as bits; NULL if they are few


cdef struct Slice:
    # The tokens below a node of the trie that go on with a letter. Those that have only letters left are its *words*.
    Group groups[GROUPS]
    int longest  # letters in a word
    Node* others  # stands in for the node, with only those that are no words; NULL if there are none


@cython.final
cdef class Slices:
    cdef vector[Slice] each  # one for each of `Tokens.large`
    # Of the whole vocabulary:
    cdef Group plain  # the tokens of letters and signs alone
    cdef int longest_plain
    cdef Node* others  # the trie of the rest
    cdef Node* quotable  # the same, less those with a control character that no quote comes before
    cdef Arena arena


cdef inline const Slice* slice_at(Slices slices, const Node* node) noexcept nogil:
    return &slices.each[node.large - 1]
