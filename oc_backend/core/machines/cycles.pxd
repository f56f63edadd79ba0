from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network


cdef int find_idle_cycles(Network network, vector[uint8_t]* cyclic) except -1
