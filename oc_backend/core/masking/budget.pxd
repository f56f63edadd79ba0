cimport cython
from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from oc_backend.core.endings.endings cimport Endings
from oc_backend.core.masking.narrowing cimport Narrower
from oc_backend.core.masking.plan cimport Plan
from oc_backend.core.masking.planner cimport Planner
from oc_backend.core.masking.reader cimport Reader


cdef cppclass Kept:
    size_t after  # tokens of the output
    vector[int] tokens  # that finish it from there, without the stop token


@cython.final
cdef class Budget:
    cdef Reader reader
    cdef Planner planner
    cdef Endings endings
    cdef Narrower narrower
    cdef int64_t end  # the most tokens that the output may have; NO_BUDGET if only its parts are limited
    cdef size_t set_at  # how many tokens there were when `end` was set
    cdef size_t bytes_read
    cdef Py_ssize_t hurried_at  # how many tokens there were before the first that came from a narrowed mask, or -1
    cdef vector[Kept] kept  # oldest first
    # The narrowed mask, while it is that of the output's place.
    cdef bint has_mask
    cdef bint is_near  # the output's budget had a say in it
    cdef bint hurries
    cdef vector[uint32_t] wide
    cdef vector[uint32_t] row
    cdef Plan plan

    cdef int copy(self, Budget other) except -1 nogil
    cdef int may_narrow(self, size_t count) except -1 nogil
    cdef Plan* make_plan(self, const vector[int]* tokens) except NULL nogil
    cdef int note(self, int token, const vector[int]* tokens) except -1 nogil
    cdef void rewind(self, const vector[int]* tokens, size_t count) noexcept nogil
    cdef int keep_shortest(self, const vector[int]* tokens) except -1 nogil


cdef enum:
    NO_BUDGET = -1
