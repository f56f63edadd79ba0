"""`refersTo`: a value repeats one that has joined a pool.

A thread's `low` is a branch of the pools' trie. Its `high` is the same if a text ends there, and else NO_BRANCH.
"""

cimport cython
from libc.stdint cimport uint32_t, uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.core.rules.listing cimport Listing, add_entries
from oc_backend.core.rules.memory cimport Memory
from oc_backend.core.rules.pools cimport NO_BRANCH, TEXT_ENDS, Branch, Pools, child_with, root_of
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.parts cimport set_bit
from oc_backend.core.tokens.trie cimport Node, Tokens, child_of, starts_with_any
from oc_backend.support.bytesets cimport ByteSet, add_byte

cdef enum:
    WORTH_KEEPING = 64  # the work of a listing
    WORTH_A_ROW = 256  # tokens
    MOST_KEPT_BYTES = 4 << 20


@cython.final
cdef class RefersTo(Rule):
    reason = "refersTo: no value that has been defined goes on like that"

    cdef int pool
    cdef Network network
    cdef Tokens tokens

    def __cinit__(self, check, Network network, Memory given, bound):
        self.pool, self.network, self.tokens = check.pool, network, network.tables.tokens

    cdef int dictate(self, Memory memory, int start, vector[Thread]* threads) except -1 nogil:
        threads.push_back(Thread(NULL, start, root_of(&memory.pools, self.pool), NO_BRANCH, 0))
        return 0

    cdef int allows_byte(self, Memory memory, Thread* thread, uint8_t byte) except -1 nogil:
        thread.low = child_with(&memory.pools, thread.low, byte)
        if thread.low == NO_BRANCH:
            return False
        thread.high = thread.low if child_with(&memory.pools, thread.low, TEXT_ENDS) != NO_BRANCH else NO_BRANCH
        return True

    cdef int add_next_bytes(self, Memory memory, const Thread* thread, ByteSet* found) except -1 nogil:
        cdef int at = memory.pools.branches[thread.low].first_child
        while at != NO_BRANCH:
            if memory.pools.branches[at].label != TEXT_ENDS:
                add_byte(found, memory.pools.branches[at].label)
            at = memory.pools.branches[at].next_sibling
        return 0

    cdef const Listing* list_tokens(
        self, Memory memory, const Terminal* terminal, const Thread* thread, bint has_begun, const Node* node,
        Listing* found,
    ) except NULL nogil:
        """A long listing from the root is kept with the pools, for as long as they stay the same."""
        cdef Pools* pools = &memory.pools
        cdef uint64_t key = <uint64_t>(terminal - self.network.terminals.data()) << 32 | <uint32_t>thread.low
        if pools.listed_at != pools.branches.back().serial:
            pools.listings.clear()
            pools.listed_at, pools.listed_bytes = pools.branches.back().serial, 0
        if node == self.tokens.root and pools.listings.count(key):
            return &pools.listings[key]
        add_below(pools, thread.low, node, &terminal.follow, found)
        if node != self.tokens.root or found.work < WORTH_KEEPING or pools.listed_bytes > MOST_KEPT_BYTES:
            return found
        return keep(pools, key, found, self.tokens.words)


cdef int add_below(
    const Pools* pools, int parent, const Node* node, const ByteSet* follow, Listing* found
) except -1 nogil:
    cdef int at = pools.branches[parent].first_child
    cdef const Branch* branch
    cdef const Node* child
    while at != NO_BRANCH:
        branch = &pools.branches[at]
        found.work += 1
        if branch.label == TEXT_ENDS:
            if starts_with_any(node, follow):
                found.ends.push_back(node)
        else:
            child = child_of(node, branch.label)
            if child:
                add_entries(found, child, child.own)
                if child.count:
                    add_below(pools, at, child, follow, found)
        at = branch.next_sibling
    return 0


cdef const Listing* keep(Pools* pools, uint64_t key, const Listing* found, int words) except NULL nogil:
    cdef Listing* kept = &pools.listings[key]
    cdef uint32_t token
    kept[0] = found[0]
    if kept.tokens.size() >= WORTH_A_ROW:
        kept.row.resize(words)
        for token in kept.tokens:
            set_bit(kept.row.data(), token)
    pools.listed_bytes += sizeof(Listing) + sizeof(uint32_t) * (kept.tokens.size() + kept.row.size())
    return kept
