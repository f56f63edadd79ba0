cimport cython

from oc_backend.frontends.ebnf cimport tree
from oc_backend.frontends.ebnf.tree cimport Call, Chain, Choice, Lexeme, Node


@cython.final
cdef class Folder:
    cdef object wiring
    cdef bint as_text
    cdef dict rules
    cdef readonly dict folded
    cdef set started
    cdef readonly set recursive
    cdef readonly list repeats
    cdef Py_ssize_t copied
    cdef Folder _text_folder

    cdef Node inlined(self, Call call)
