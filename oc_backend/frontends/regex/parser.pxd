cimport cython

from oc_backend.frontends.regex cimport pieces
from oc_backend.frontends.regex.pieces cimport Piece
from oc_backend.frontends.regex.scanner cimport Scanner


@cython.final
cdef class _Outer:
    cdef readonly Py_ssize_t at
    cdef readonly str kind, flags
    cdef readonly list choices, items


@cython.final
cdef class Parser(Scanner):
    cdef list outer, choices, items
    cdef bint repeatable
    cdef Piece around

    cdef _add(self, Piece piece, bint repeatable=*)
    cdef Piece _body(self)
    cdef _sign(self, str char)
    cdef _literal(self)
    cdef _add_text(self, str text)
    cdef _escape(self)
    cdef bint _counted(self) except -1

    @cython.locals(part=Piece)
    cdef _repeat(self, least, most, Py_ssize_t end)

    cdef _open(self)

    @cython.locals(group=_Outer)
    cdef _close(self)
