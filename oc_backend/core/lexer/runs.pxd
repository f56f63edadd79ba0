from libc.stdint cimport uint64_t

from oc_backend.grammar.expressions cimport Expressions


cdef struct Run:
    # Any `length` code points of these classes can start a text of the expression.
    uint64_t classes
    int length
    int to_end  # after any such code points, the expression can end within this many more


cdef Run leading(Expressions store, int node) noexcept nogil
