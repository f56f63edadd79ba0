from oc_backend.frontends.json_schema.algebra.shapes cimport Node
from oc_backend.frontends.json_schema.plan.solver cimport Solver
from oc_backend.grammar.form cimport Grammar
from oc_backend.grammar.terminals cimport Terminal


cdef class Drawing:
    cdef public int roles
    cdef readonly Solver solver
    cdef readonly Grammar grammar
    cdef readonly object limits
    cdef public dict lexemes
    cdef readonly dict ways
    cdef dict _punctuation, _acting, _checks, _slots

    cpdef list symbols(self, Node node, bint compared)
    cpdef int punctuation(self, str name, action=*) except -1
    cdef int new_acting(self, str name, int roles, action, least, most, table, tuple checks) except -1
    cpdef draw(self, symbols, int source, int target)
    cpdef int member(self, int colon, symbols, int after) except -1
