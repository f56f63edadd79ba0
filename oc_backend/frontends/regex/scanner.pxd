cimport cython

from oc_backend.support.work cimport Work


cdef class Scanner:
    cdef str pattern, flags
    cdef bint ecma, lark, negated
    cdef Py_ssize_t at
    cdef object limits
    cdef Work work
    cdef set properties

    cdef spend(self, Py_ssize_t steps)
    cdef bint take(self, str literal) except -1
    cdef tuple cased(self, ranges)

    @cython.locals(letter=str)
    cdef escape(self, bint in_class)

    @cython.locals(operator=str)
    cdef tuple bracketed(self, nests=*)

    cdef bint _at_operator(self) except -1
    cdef tuple _combine(self, left, str operator, list members, list sets)
    cdef _member(self, start, list members, list sets)
    cdef _class_char(self, start)
