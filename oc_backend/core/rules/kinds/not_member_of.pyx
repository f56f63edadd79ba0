"""`notMemberOf`: a value is none of those in an import."""

cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.facts cimport IMPORTED, fact, holds, learn, make_room
from oc_backend.core.rules.memory cimport Memory, is_in_string
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.words cimport Span
from oc_backend.grammar.terminals cimport REMEMBERS

cdef enum:
    BYTES_PER_FACT = 8  # a guess, which spares most of the rehashing


@cython.final
cdef class NotMemberOf(Rule):
    reason = "notMemberOf: it could only lead to an imported value"

    cdef int slot

    def __cinit__(self, check, Network network, Memory given, bound):
        """The slot holds a JSON array. `given` reads it as one whose items are remembered."""
        cdef const uint8_t[::1] array = bound[check.slot]
        cdef Py_ssize_t last = array.shape[0] - 1, at
        cdef int bracket = given.text.size()
        cdef uint8_t byte
        self.slot = check.slot
        make_room(&given.facts, given.facts.log.size() + array.shape[0] // BYTES_PER_FACT)
        with nogil:
            given.step(array[0], REMEMBERS)
            for at in range(1, last + 1):
                byte = array[at] if at < last else c","  # An item is remembered at the comma after it.
                if byte == c"," and given.cursor.top.offset == bracket and not is_in_string(&given.cursor):
                    given.end_scalar()
                    if given.cursor.top.has_value:
                        learn(&given.facts, fact(IMPORTED, self.slot, given.cursor.value))
                given.step(byte, 0)
        given.leave()

    cdef int allows_end(self, Memory memory) except -1 nogil:
        return not holds(&memory.given.facts, fact(IMPORTED, self.slot, memory.cursor.value))

    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil:
        return False
