cimport cython


@cython.final
cdef class ObjectTable:
    cdef readonly object keys
    cdef readonly int ordered
    cdef readonly object gates, required
    cdef readonly int least, most, others, witnesses
    cdef readonly object banned, conditions, effects
