cimport cython

cpdef enum:
    MOST_FLIPS = 32  # in a row's mask; one that is further from every base becomes a base itself

cdef enum:  # bases that both sides have from the start, and the first slot for others
    NOTHING = 0
    EVERYTHING = 1
    FIRST_FREE = 2

cdef enum:
    WHOLE = -1  # in place of a base


cdef struct Difference:
    # A set of tokens. `count` token ids follow it, whose bits are the opposite of the base's. If it is WHOLE, the
    # `count` words of its row follow instead.
    int base
    int count


cdef struct Entry:
    int row
    int difference  # where its difference starts, in ints from the first difference


cdef inline const int* items_of(const Difference* difference) noexcept nogil:
    return <const int*>(difference + 1)


@cython.final
cdef class Masks:
    cdef readonly object series  # names one history of the bases
    cdef readonly int words
    cdef readonly int slots
    cdef readonly int rows
    cdef readonly int stride  # rows for each request
    cdef readonly Py_ssize_t revision  # of the bases that its rows speak of
    cdef tuple changes  # the newest changes to the bases, of which the last makes `revision`
    cdef bytes entries
    cdef bytes differences
    cdef list unsent  # its sender's changes that may have reached nobody; None once it has left

    cdef int leave(self) except -1
