"""`notEqual`: a value differs from that of an earlier key of its object, which must be there."""

cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.memory cimport Capture, Memory, add_spellings
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.hashing cimport hash_string
from oc_backend.core.tokens.words cimport Span


@cython.final
cdef class NotEqual(Rule):
    reason = "notEqual: it could only repeat the captured value"

    cdef uint64_t source  # the hash of that key

    def __cinit__(self, check, Network network, Memory given, bound):
        self.source = hash_string(check.source)

    cdef int allows_end(self, Memory memory) except -1 nogil:
        cdef const Capture* source = memory.captured(self.source)
        return source != NULL and source.value != memory.cursor.value

    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil:
        return add_spellings(memory, memory.cursor.top.capture, self.source, texts)
