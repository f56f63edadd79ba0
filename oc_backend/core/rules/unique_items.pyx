"""`uniqueItems`: no two items of one array are equal."""

cimport cython
from libc.stdint cimport uint64_t

from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.facts cimport ITEM, fact, holds, learn
from oc_backend.core.rules.memory cimport Memory
from oc_backend.core.rules.rule cimport Rule


@cython.final
cdef class UniqueItems(Rule):
    reason = "uniqueItems: it could only repeat an earlier item"

    def __cinit__(self, check, Network network, Memory given, bound):
        pass

    cdef int allows_end(self, Memory memory) except -1 nogil:
        return not holds(&memory.facts, item_fact(memory))

    cdef int observe(self, Memory memory) except -1 nogil:
        return learn(&memory.facts, item_fact(memory))


cdef inline uint64_t item_fact(Memory memory) noexcept nogil:
    """That the array being read has the value which has just ended."""
    return fact(ITEM, memory.cursor.top.offset, memory.cursor.value)
