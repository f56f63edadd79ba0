cimport cython

from oc_backend.frontends.ebnf cimport tree
from oc_backend.frontends.ebnf.dialect cimport Dialect, Source
from oc_backend.frontends.ebnf.tree cimport Call, Lexeme, Node
from oc_backend.grammar cimport expr


@cython.final
cdef class Gbnf(Dialect):
    cdef str string(self)
    cdef str char(self)
    cdef Lexeme char_class(self)
