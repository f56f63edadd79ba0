cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.masking.masks cimport Masker
from oc_backend.core.masking.reader cimport Reader


@cython.final
cdef class Guide:
    cdef object __weakref__
    cdef object load  # gives the constraint's program in the newest generation of tables
    cdef Reader reader  # it has one mark for each token
    cdef Masker masker
    cdef vector[int] tokens
    cdef size_t finished_at  # how many tokens there were with the first stop token, or 0
    cdef size_t doubted_at  # how many there are, plus one, where a draft's row failed; or 0
    cdef size_t move_at  # the size of the tables at which it leaves them for newer ones
    cdef int size
    cdef int words
    cdef bint busy
    cdef readonly object error

    cdef int enter(self) except -1
    cdef int token_id(self, token) except -1
    cdef int take(self, int token) except -1 nogil
    cdef int write(self, uint32_t* row) except -1 nogil
    cdef void rewind(self, size_t count) noexcept nogil
    cdef int fail(self, error) except -1
    cdef int commit(self, int token) except -1
