# The texts of the values that have been defined, as one trie with a root for each pool.
#
# It holds the real bytes, so a reference is never let through by a fingerprint. Children are listed newest first, which
# lets the newest branches be taken off again.

from libc.stdint cimport uint64_t, uint8_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from oc_backend.core.rules.listing cimport Listing

cdef enum:
    NO_BRANCH = -1
    TOP = 0  # the branch whose children are the pools' roots
    # A branch's label is a byte, or one of these:
    TEXT_ENDS = 256
    FIRST_POOL = 257


cdef struct Branch:
    int label
    int parent
    int first_child
    int next_sibling
    uint64_t serial  # no other branch of this output has had it, even one that has been taken off


cdef cppclass Pools:
    vector[Branch] branches
    uint64_t made
    # The long listings that have been made since the branch with this serial became the newest.
    unordered_map[uint64_t, Listing] listings
    uint64_t listed_at
    size_t listed_bytes


cdef inline int child_with(const Pools* pools, int parent, int label) noexcept nogil:
    cdef int at = pools.branches[parent].first_child if not pools.branches.empty() else NO_BRANCH
    while at != NO_BRANCH and pools.branches[at].label != label:
        at = pools.branches[at].next_sibling
    return at


cdef inline int root_of(const Pools* pools, int pool) noexcept nogil:
    return child_with(pools, TOP, FIRST_POOL + pool)


cdef inline int add_branch(Pools* pools, int parent, int label) except -1 nogil:
    if pools.branches.empty():
        pools.branches.push_back(Branch(0, NO_BRANCH, NO_BRANCH, NO_BRANCH, 0))
    pools.made += 1
    pools.branches.push_back(Branch(label, parent, NO_BRANCH, pools.branches[parent].first_child, pools.made))
    pools.branches[parent].first_child = pools.branches.size() - 1
    return pools.branches.size() - 1


cdef inline int add_text(Pools* pools, int root, const uint8_t* text, int length) except -1 nogil:
    cdef int at = root, label, child, i
    for i in range(length + 1):
        label = <int>text[i] if i < length else <int>TEXT_ENDS
        child = child_with(pools, at, label)
        at = child if child != NO_BRANCH else add_branch(pools, at, label)
    return 0


cdef inline void keep_branches(Pools* pools, size_t count) noexcept nogil:
    while pools.branches.size() > count:
        if pools.branches.back().parent != NO_BRANCH:
            pools.branches[pools.branches.back().parent].first_child = pools.branches.back().next_sibling
        pools.branches.pop_back()
