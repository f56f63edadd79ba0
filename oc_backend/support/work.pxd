cimport cython


@cython.final
cdef class Work:
    cdef readonly object limits
    cdef readonly str hint
    cdef public long long left

    cpdef spend(self, long long steps, str where=*)
