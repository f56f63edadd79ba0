cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.masking.reader cimport Reader
from oc_backend.core.masking.recipes cimport Recipe


@cython.final
cdef class Masker:
    cdef Reader reader
    cdef vector[int] stops
    cdef vector[Part] parts
    cdef vector[Recipe*] recipes  # one for each thread
    cdef vector[uint32_t] ids

    cdef bint is_stop(self, int token) noexcept nogil
    cdef int read(self, int token) except -1 nogil
    cdef int fill(self, uint32_t* row) except -1 nogil
    cdef void fill_stops(self, uint32_t* row) noexcept nogil
