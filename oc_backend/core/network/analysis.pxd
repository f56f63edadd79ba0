from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Network
from oc_backend.grammar.form cimport Arc


cdef int arrange(Network network, vector[Arc]* arcs, int count) except -1
cdef int find_follow(Network network) except -1
