cimport cython
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.support.interner cimport Interner

cdef enum:
    EMPTY_FRAME = 0


@cython.final
cdef class Frames:
    cdef Network network
    cdef Interner frames
    cdef vector[int] scratch
    cdef vector[int] striking  # for each condition, the cases that a guard is about to strike out; zero between calls

    cdef bint allows(self, const Terminal* terminal, int frame) noexcept nogil
    cdef bint allows_any(self, const Terminal* terminal, int frame, int low, int high) noexcept nogil
    cdef int after(self, int terminal, int frame) except -1 nogil
