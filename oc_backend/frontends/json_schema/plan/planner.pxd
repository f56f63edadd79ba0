from oc_backend.frontends.json_schema.algebra.operations cimport Algebra
from oc_backend.frontends.json_schema.algebra.shapes cimport Node
from oc_backend.frontends.json_schema.algebra.strings cimport Strings


cdef class Planner:
    cdef readonly Algebra algebra
    cdef readonly object options, property_order, imports, free_string
    cdef public Node root
    cdef readonly dict plans, notes, parts, forms, spare, markers, origins
    cdef public list pools
    cdef dict _named
    cdef readonly set planning, live
    cdef public bint has_dead_shapes, dropped_spoiled
    cdef readonly Strings writable, inventable

    cpdef bint solve(self, Node root) except -1
