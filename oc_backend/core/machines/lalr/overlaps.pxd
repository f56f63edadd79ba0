from oc_backend.core.network.network cimport Network


cdef int overlap(Network network, int left, int right) except -1
cdef int runs_on(Network network, int terminal) except -1
