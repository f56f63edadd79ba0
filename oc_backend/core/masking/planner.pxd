cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.masking.bill cimport Bill
from oc_backend.core.masking.plan cimport Plan
from oc_backend.core.masking.reader cimport Reader
from oc_backend.core.masking.recipes cimport Recipe
from oc_backend.core.tokens.trie cimport Tokens


@cython.final
cdef class Planner:
    cdef Reader reader
    cdef Tokens tokens
    cdef vector[int] stops
    cdef Plan plan
    cdef vector[Recipe*] recipes  # one for each thread
    cdef Bill bill
    # While tokens are being judged one by one:
    cdef vector[const uint32_t*] dense  # the rows of the plan's dense parts
    cdef vector[uint32_t] listed  # a row of its other tokens; all zero in between
    cdef vector[uint32_t] suspects
    cdef int unplanned  # in a walk: no entry of the trie's root before this one is still missing

    cdef bint is_stop(self, int token) noexcept nogil
    cdef int read(self, int token) except -1 nogil
    cdef Plan* make_plan(self) except NULL nogil
    cdef Plan* plan_stops(self) except NULL nogil
