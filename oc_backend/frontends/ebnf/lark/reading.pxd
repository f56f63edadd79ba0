cimport cython

from oc_backend.frontends.ebnf cimport tree
from oc_backend.frontends.ebnf.dialect cimport Dialect, Source
from oc_backend.frontends.ebnf.tree cimport Call, Lexeme, Node


@cython.final
cdef class Lark(Dialect):
    cdef object shared, parametric
    cdef bint followed, marks, in_terminal
    cdef Py_ssize_t groups
    cdef dict terminals, settings, templates, bound, instances
    cdef list subgrammars, ignored, unread

    cdef bint goes_on(self, str operator) except -1
    cdef bint is_compound(self, str char) except -1
    cdef object marked(self, body, at)
    cdef object simple(self)
    cdef object string_or_range(self)
