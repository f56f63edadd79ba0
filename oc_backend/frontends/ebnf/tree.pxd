# The other nodes stay Python's own classes. Most are rare, and repeats can nest deeper than compiled ones can be freed.
cimport cython

from oc_backend.grammar cimport expr


cdef class Node:
    pass


@cython.final
cdef class Lexeme(Node):
    cdef readonly bytes expression
    cdef readonly int depth
    cdef readonly str word
    cdef public object alternatives


@cython.final
cdef class Call(Node):
    cdef readonly str name


@cython.final
cdef class Chain(Node):
    cdef readonly object parts


@cython.final
cdef class Choice(Node):
    cdef readonly object parts


cpdef Lexeme literal(str text)
cpdef Node written(str text)
cpdef bint joins(Node node) except -1


@cython.locals(lexeme=Lexeme, depth=int)
cpdef Lexeme joined(operator, parts)

cpdef Node chain(parts)
cdef _move_joined(list neighbours, list merged)
cpdef Node choice(parts)
cpdef Node repeat(Node part, least=*, most=*)
cpdef Node word_list(parts)
cpdef children(Node node)
cpdef list walk(Node node)
