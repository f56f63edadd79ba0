# The tokens that a rule lets a value go on with. They depend on one output's text, so no recipe can hold them.

from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.trie cimport Node


cdef cppclass Listing:
    vector[uint32_t] tokens  # those that end within the value...
    vector[uint32_t] row  # ...and, unless this is empty, the same as a row of bits
    vector[const Node*] ends  # the nodes at which the value may be over while some tokens go on
    size_t work


cdef inline void clear_listing(Listing* listing) noexcept nogil:
    listing.tokens.clear()
    listing.ends.clear()
    listing.work = 0


cdef inline int add_entries(Listing* listing, const Node* node, int count) except -1 nogil:
    # Adds the first so many tokens from the node down.
    cdef size_t size = listing.tokens.size()
    cdef int i
    listing.work += 1 + count
    listing.tokens.resize(size + count)
    for i in range(count):
        listing.tokens[size + i] = node.entries[i].token
    return 0
