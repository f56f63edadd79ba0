cimport cython


@cython.final
cdef class Strings:
    cdef readonly tuple tests
    cdef readonly long long least, most
    cdef readonly tuple words
    cdef readonly frozenset banned

    cpdef bint is_untested(self) except -1


cpdef Strings meet_strings(Strings one, Strings other, limits)
cpdef language(Strings shape, bint evident=*)
cpdef writable_words(Strings shape, limits)
cpdef encodable(texts)


@cython.locals(text=str)
cpdef bint are_ascii(texts) except -1
