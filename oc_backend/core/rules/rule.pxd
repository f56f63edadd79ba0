from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Terminal
from oc_backend.core.rules.listing cimport Listing
from oc_backend.core.rules.memory cimport Memory
from oc_backend.core.tokens.trie cimport Node
from oc_backend.core.tokens.words cimport Span
from oc_backend.support.bytesets cimport ByteSet


cdef class Rule:
    cdef int allows_byte(self, Memory memory, Thread* thread, uint8_t byte) except -1 nogil
    cdef int allows_end(self, Memory memory) except -1 nogil
    cdef int observe(self, Memory memory) except -1 nogil
    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil
    cdef int dictate(self, Memory memory, int start, vector[Thread]* threads) except -1 nogil
    cdef int add_next_bytes(self, Memory memory, const Thread* thread, ByteSet* found) except -1 nogil
    cdef const Listing* list_tokens(
        self, Memory memory, const Terminal* terminal, const Thread* thread, bint has_begun, const Node* node,
        Listing* found,
    ) except NULL nogil
