"""`uniqueItems`: no two items of one array are equal."""

cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.facts cimport ITEM, fact, holds, learn
from oc_backend.core.rules.memory cimport ITEM_KEY, Memory, add_spellings
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.words cimport Span


@cython.final
cdef class UniqueItems(Rule):
    reason = "uniqueItems: it could only repeat an earlier item"

    def __cinit__(self, check, Network network, Memory given, bound):
        pass

    cdef int allows_end(self, Memory memory) except -1 nogil:
        return not holds(&memory.facts, item_fact(memory))

    cdef int observe(self, Memory memory) except -1 nogil:
        return learn(&memory.facts, item_fact(memory))

    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil:
        return add_spellings(memory, memory.cursor.top.capture, ITEM_KEY, texts)


cdef inline uint64_t item_fact(Memory memory) noexcept nogil:
    """That the array being read has the value which has just ended."""
    return fact(ITEM, memory.cursor.top.offset, memory.cursor.value)
