cimport cython
from libc.stdint cimport uint32_t


@cython.final
cdef class Matrix:
    cdef Py_buffer buffer
    cdef object source
    cdef char* data
    cdef Py_ssize_t rows, columns, stride, itemsize
    cdef str dtype
    cdef bint on_host
    cdef uint32_t denied  # of logits, the bits of minus infinity

    cdef void mask(self, Py_ssize_t row, const uint32_t* mask, Py_ssize_t words) noexcept nogil


cdef Matrix open_logits(logits)
