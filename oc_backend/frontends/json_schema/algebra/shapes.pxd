cimport cython

from oc_backend.frontends.json_schema.algebra.strings cimport Strings


cdef class Node:
    cdef public Form form
    cdef public object make
    cdef readonly str where
    cdef public tuple atoms

    cdef Form evaluate(self)


cdef class Record:
    pass


@cython.final
cdef class Arrays(Record):
    cdef readonly tuple prefix
    cdef readonly Node rest
    cdef readonly long long least, most
    cdef readonly tuple contains
    cdef readonly str unique_at, repeats_at
    cdef readonly long long evaluated_prefix
    cdef readonly tuple evaluated_nodes, unique_by

    cpdef Node item(self, Py_ssize_t index)


@cython.final
cdef class Objects(Record):
    cdef readonly dict properties
    cdef readonly tuple required, for_each, witnesses
    cdef readonly long long least, most
    cdef readonly tuple relations, conditions
    cdef readonly tuple declared, listed_required, required_to_fail, spoiled, order
    cdef readonly bint lists_properties, speaks_of_others
    cdef readonly Strings unevaluated


@cython.final
cdef class Form(Record):
    cdef readonly int literals
    cdef readonly tuple numbers, strings, arrays, objects
    cdef readonly Form evident
    cdef readonly tuple ruled
