cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.lexer.bill cimport Bill
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.plan cimport Plan
from oc_backend.core.masking.reader cimport Reader
from oc_backend.core.masking.recipes cimport Recipe
from oc_backend.core.rules.listing cimport Listing
from oc_backend.core.tokens.trie cimport Tokens


@cython.final
cdef class Planner:
    cdef Reader reader
    cdef Tokens tokens
    cdef vector[int] stops
    cdef Plan plan
    cdef Plan own_plan  # the same, if one of its parts is a row of this output's side memory
    cdef bint has_own_part
    cdef vector[Recipe*] recipes
    cdef vector[Thread] unfinished  # the threads whose recipes are partial
    cdef vector[Thread] opened  # scratch
    cdef Listing listing  # scratch
    cdef Bill bill
    # While tokens are being judged one by one:
    cdef vector[const uint32_t*] dense  # the rows of the plan's dense parts
    cdef vector[uint32_t] listed  # a row of its other tokens; all zero in between
    cdef vector[uint32_t] suspects  # to be added if the reader allows them
    cdef vector[uint32_t] doubted  # ...and to be removed if it does not
    cdef int unplanned  # in a walk: no entry of the trie's root before this one is still missing

    cdef bint is_stop(self, int token) noexcept nogil
    cdef int read(self, int token) except -1 nogil
    cdef Plan* make_plan(self) except NULL nogil
    cdef Plan* plan_stops(self) except NULL nogil
