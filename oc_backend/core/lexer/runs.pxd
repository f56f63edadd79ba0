from libc.stdint cimport uint64_t

from oc_backend.grammar.expressions cimport Expressions


cdef struct Run:
    # Any `length` code points of these classes can start a text of the expression.
    uint64_t classes
    int length
    bint closed  # no longer run of them can
    bint alone  # nothing follows the run
    int tail  # if it is closed, the fewest code points that must follow the run


cdef int find_run(Expressions store, int node, Run* run) except -1 nogil
