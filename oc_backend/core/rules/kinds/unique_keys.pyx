"""No key twice: an undeclared key is neither one of its object's declared keys, nor one that it already has."""

cimport cython
from libc.stdint cimport uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.facts cimport DECLARED_KEY, USED_KEY, fact, holds, learn
from oc_backend.core.rules.memory cimport Memory, watch_string
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.hashing cimport hash_bytes
from oc_backend.core.tokens.words cimport spell


@cython.final
cdef class UniqueKeys(Rule):
    reason = "no key twice: it could only repeat a key, or put a declared key out of its place"

    cdef int table

    def __cinit__(self, check, Network network, Memory given, bound):
        cdef vector[uint8_t] spelled
        cdef uint64_t hashed
        self.table = check.table
        table = network.object_tables[self.table]
        for keys in (table.keys, table.banned):
            for key in keys:
                spelled.clear()
                spell(key, True, &spelled)
                spelled.pop_back()  # its closing quote
                hashed = hash_bytes(spelled.data() + 1, spelled.size() - 1)
                learn(&given.facts, fact(DECLARED_KEY, self.table, hashed))
                watch_string(given, hashed, spelled.back())

    cdef int allows_end(self, Memory memory) except -1 nogil:
        return not (
            holds(&memory.given.facts, fact(DECLARED_KEY, self.table, memory.cursor.leaf))
            or holds(&memory.facts, used_fact(memory))
        )

    cdef int observe(self, Memory memory) except -1 nogil:
        learn(&memory.facts, used_fact(memory))
        return watch_string(memory, memory.cursor.leaf, memory.text.back())


cdef inline uint64_t used_fact(Memory memory) noexcept nogil:
    """That the object being read has the key which is being read."""
    return fact(USED_KEY, memory.cursor.top.offset, memory.cursor.leaf)
