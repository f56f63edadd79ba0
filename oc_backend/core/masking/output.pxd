cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from oc_backend.core.masking.budget cimport Budget
from oc_backend.core.masking.plan cimport Plan
from oc_backend.core.masking.planner cimport Planner
from oc_backend.core.masking.reader cimport Reader


@cython.final
cdef class Output:
    cdef Reader reader  # it has one save point for each token after the first `forgotten`
    cdef Planner planner
    cdef Budget budget  # None if neither the output nor any part of it has one
    cdef vector[int] tokens
    cdef size_t forgotten
    cdef size_t finished_at  # how many tokens there were with the first stop token, or 0
    cdef bint failed  # then it takes nothing, and its mask has only the stop tokens

    cdef Output copy(self)
    cdef int catch_up(self, Output ahead, size_t count, size_t most_work) except -1
    cdef int set_budget(self, int64_t tokens) except -1
    cdef int least_budget(self) except -1
    cdef int take(self, int token) except -1 nogil
    cdef Plan* make_plan(self) except NULL nogil
    cdef void rewind(self, size_t count) noexcept nogil
    cdef int forget_history(self) except -1 nogil
