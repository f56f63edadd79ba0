"""`equal`: a value repeats that of an earlier key of its object. A thread's place is a range of `Memory.spellings`."""

cimport cython
from libc.stdint cimport uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.core.rules.listing cimport Listing, add_entries
from oc_backend.core.rules.memory cimport Capture, Memory
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.hashing cimport hash_string
from oc_backend.core.tokens.trie cimport Node, child_of, starts_with_any
from oc_backend.support.bytesets cimport ByteSet, add_byte


@cython.final
cdef class Equal(Rule):
    reason = "equal: it differs from the captured value"

    cdef uint64_t source  # the hash of that key
    cdef bint allows_point_zero

    def __cinit__(self, check, Network network, Memory given, bound):
        self.source, self.allows_point_zero = hash_string(check.source), check.allows_point_zero

    cdef int dictate(self, Memory memory, int start, vector[Thread]* threads) except -1 nogil:
        cdef const Capture* source = memory.captured(self.source)
        assert source != NULL  # The frame lets no target come without its source.
        threads.push_back(Thread(NULL, start, source.begin, source.written_end, 0))
        if source.digits_end > source.written_end:
            threads.push_back(Thread(NULL, start, source.written_end, source.digits_end, 0))
            if self.allows_point_zero:
                threads.push_back(Thread(NULL, start, source.written_end, source.end, 0))
        return 0

    cdef int allows_byte(self, Memory memory, Thread* thread, uint8_t byte) except -1 nogil:
        thread.low += 1
        return thread.low <= thread.high and memory.spellings[thread.low - 1] == byte

    cdef int add_next_bytes(self, Memory memory, const Thread* thread, ByteSet* found) except -1 nogil:
        if thread.low < thread.high:
            add_byte(found, memory.spellings[thread.low])
        return 0

    cdef const Listing* list_tokens(
        self, Memory memory, const Terminal* terminal, const Thread* thread, bint has_begun, const Node* node,
        Listing* found,
    ) except NULL nogil:
        cdef int at
        for at in range(thread.low, thread.high):
            node = child_of(node, memory.spellings[at])
            if not node:
                return found
            add_entries(found, node, node.own)
        if starts_with_any(node, &terminal.follow):
            found.ends.push_back(node)
        return found
