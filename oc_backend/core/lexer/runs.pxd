from libc.stdint cimport uint64_t

from oc_backend.grammar.expressions cimport Expressions


cdef struct Run:
    # Any `length` code points of these classes can start a text of the expression.
    uint64_t classes
    int length
    bint closed  # no longer run of them can
    bint alone  # nothing follows the run
    int tail  # if it is closed, the fewest code points that must follow the run
    int to_end  # after any such code points, the expression can end within this many more


cdef inline Run open_run(uint64_t classes, int length, int to_end) noexcept nogil:
    return Run(classes, length, closed=False, alone=False, tail=0, to_end=to_end)


cdef int find_run(Expressions store, int node, Run* run) except -1 nogil
