cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.network.network cimport Network
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.lexer.tables cimport Tables
from oc_backend.core.machines.threads cimport Thread
from oc_backend.support.storage cimport Arena, Interner

cdef enum:  # The mode of a walk. The first three come from side memory, the others from the token so far.
    RISKY = 1  # the value being read could turn out forbidden
    EXPOSED = 2  # ...and its string, if it ended here, is a remembered one
    TAKEN = 4  # the key being read, if it ended here, is not free
    DOUBTFUL = 8  # only the reader can tell
    CLOSED = 16  # a string has ended, which side memory does not know yet
    CLOSED_KEY = 32  # an undeclared key has


cdef struct Recipe:
    # The mask of one thread.
    Part* parts
    Part* suspects  # the structure allows these, and a rule may not
    int part_count
    int suspect_count
    bint accepts
    bint trusts  # it takes strings that end within a token to be new
    bint partial  # it lacks tokens that only the reader can find


@cython.final
cdef class Recipes:
    cdef Network network
    cdef Machine machine
    cdef Tables tables
    cdef Arena arena
    cdef Interner keys
    cdef vector[Recipe*] recipes
    cdef Recipe unknown

    # The recipe being made.
    cdef Recipe* recipe
    cdef vector[Part] parts
    cdef vector[Part] suspects
    cdef vector[uint32_t] ids
    cdef vector[uint32_t] suspect_ids
    cdef Interner visited
    cdef int visits
    cdef size_t work

    cdef Recipe* get(self, const Thread* thread, int mode) except NULL nogil
    cdef size_t nbytes(self) noexcept nogil
