cimport cython

from oc_backend.frontends.json_schema.algebra.nodes cimport Nodes
from oc_backend.frontends.json_schema.algebra.shapes cimport Form
from oc_backend.frontends.json_schema.algebra.strings cimport Strings, language


@cython.final
cdef class Algebra(Nodes):
    cdef set _paid_for

    cpdef bint is_empty(self, texts) except -1
    cpdef written_language(self, Strings shape)
    cdef Form _meet(self, Form one, Form other)

    @cython.locals(form=Form, literals=int)
    cdef Form _join(self, forms)
