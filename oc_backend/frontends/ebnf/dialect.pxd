cimport cython

from oc_backend.frontends.ebnf cimport tree
from oc_backend.frontends.ebnf.tree cimport Call, Lexeme, Node


@cython.final
cdef class Source:
    cdef readonly str text
    cdef public Py_ssize_t at, depth
    cdef readonly object wiring
    cdef readonly dict rules
    cdef list _lines

    cpdef take(self, pattern)
    cpdef descend(self)


cdef class Dialect:
    cdef readonly Source source
    cdef object space, flavour
    cdef readonly str scope
    cdef readonly dict uses

    @cython.locals(source=Source)
    cpdef str peek(self)

    cpdef bint accept(self, str text) except -1
    cpdef Call call(self, str name, at)
    cpdef define(self, str name, Node body, at)
    cpdef Node counted(self, Node part, least, most, at)
    cpdef Node repeated(self, Node part)
