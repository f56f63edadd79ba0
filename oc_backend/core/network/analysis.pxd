from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network


cdef struct Arc:
    # An edge before they are grouped by source.
    int source
    int symbol
    int target


cdef int arrange(Network network, vector[Arc]* arcs, int count) except -1
cdef int find_follow(Network network) except -1
