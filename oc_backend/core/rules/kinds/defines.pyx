"""`defines`: a value joins a pool. While a grammar still counts the pool's values, it asks whether this one is new."""

cimport cython
from libc.stdint cimport uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.facts cimport DEFINED, fact, holds, learn
from oc_backend.core.rules.memory cimport Capture, Memory
from oc_backend.core.rules.pools cimport FIRST_POOL, TOP, add_branch, add_text, root_of
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.words cimport Span


@cython.final
cdef class Defines(Rule):
    reason = "defines: later references need another value than those defined so far"

    cdef int pool
    cdef bint must_be_new
    cdef bint must_be_old
    cdef bint stays_out  # the pool's references do not accept all of this reading's values
    cdef bint allows_point_zero

    def __cinit__(self, check, Network network, Memory given, bound):
        self.pool, self.allows_point_zero = check.pool, check.allows_point_zero
        self.must_be_new, self.must_be_old = check.must_be == "new", check.must_be == "old"
        self.stays_out = check.must_be == "outside"

    cdef int allows_end(self, Memory memory) except -1 nogil:
        if memory.cursor.wants_new and (self.must_be_old or self.stays_out):
            return False
        if not self.must_be_new and not self.must_be_old:
            return True
        return holds(&memory.facts, defined_fact(memory, root_of(&memory.pools, self.pool))) == self.must_be_old

    cdef int observe(self, Memory memory) except -1 nogil:
        cdef int root = root_of(&memory.pools, self.pool)
        cdef Capture value
        cdef const uint8_t* spellings
        if self.stays_out:
            return 0
        memory.cursor.wants_new = False
        memory.spell_value(&value)
        spellings = memory.spellings.data()
        add_text(&memory.pools, root, spellings + value.begin, value.written_end - value.begin)
        if value.digits_end > value.written_end:
            add_text(&memory.pools, root, spellings + value.written_end, value.digits_end - value.written_end)
            if self.allows_point_zero:
                add_text(&memory.pools, root, spellings + value.written_end, value.end - value.written_end)
        memory.spellings.resize(value.begin)
        return learn(&memory.facts, defined_fact(memory, root))

    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil:
        return not (self.must_be_new or self.must_be_old or memory.cursor.wants_new)


cdef inline uint64_t defined_fact(Memory memory, int root) noexcept nogil:
    """That the pool with this root has the value which has just ended."""
    return fact(DEFINED, root, memory.cursor.value)


@cython.final
cdef class NewPool(Rule):
    """Empties a pool, at the bracket that opens its schema's root."""

    reason = ""

    cdef int pool

    def __cinit__(self, check, Network network, Memory given, bound):
        self.pool = check.pool

    cdef int observe(self, Memory memory) except -1 nogil:
        return add_branch(&memory.pools, TOP, FIRST_POOL + self.pool)
