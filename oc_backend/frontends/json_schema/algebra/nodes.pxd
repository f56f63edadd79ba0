cimport cython

from oc_backend.frontends.json_schema.algebra.shapes cimport Form, Node
from oc_backend.support.work cimport Work


cdef class Nodes:
    cdef readonly bint keeps_conditions, has_rules
    cdef readonly dict rules
    cdef public bint has_conditions
    cdef readonly object limits
    cdef readonly Work work
    cdef public str where
    cdef Py_ssize_t _deepest, _peeks
    cdef dict _evaluating, _intersections, _unions, _negations, _spoiling_negations

    cpdef Form meet(self, Form one, Form other)
    cpdef Form join(self, forms)
    cpdef spend(self, long long steps)
    cpdef Form form(self, Node node)
    cpdef Form peek(self, Node node)
    cpdef bint is_plainly_empty(self, Node node) except -1

    @cython.locals(node=Node, atoms=tuple, ours=tuple)
    cpdef Node both(self, Node one, Node other)
