cimport cython

from oc_backend.frontends.json_schema.algebra.shapes cimport Arrays, Objects


@cython.final
cdef class ArrayPlan:
    cdef readonly Arrays shape
    cdef readonly list choices
    cdef readonly tuple before, after
    cdef readonly object reference


@cython.final
cdef class ObjectPlan:
    cdef readonly Objects shape
    cdef public dict values
    cdef readonly object ordered
    cdef readonly list others
    cdef readonly int witnesses
    cdef readonly dict echoes
    cdef public tuple relations
    cdef public object conditions


@cython.final
cdef class Plan:
    cdef public object texts, words, strings, numbers, arrays, objects, constants, ruled, lexemes

    cpdef bint has_scalars(self) except -1
