cimport cython

from oc_backend.grammar cimport expr


@cython.final
cdef class Piece:
    cdef readonly bytes expression
    cdef readonly long long least, most
    cdef readonly bint asserts, anchored
    cdef readonly object parts
    cdef readonly bint is_choice


cpdef Piece one_of(ranges)
cpdef Piece literal(str text)


@cython.locals(part=Piece)
cpdef Piece sequence(parts)


@cython.locals(part=Piece)
cpdef Piece either(parts)


@cython.locals(part=Piece, asserts=bint, anchored=bint)
cdef Piece _of_parts(parts, least, most, bint is_choice)

cpdef Piece repeat(Piece part, long long least, long long most)
cpdef bytes between(left, Piece piece, right, int depth=*)
