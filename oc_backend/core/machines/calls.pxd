cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector


cdef struct Call:
    int callee
    bint pushes  # the caller has more to read afterwards


@cython.final
cdef class Calls:
    # Rules go by their place in `network.rules`.
    cdef vector[int] numbers  # that place, at each rule's start state
    cdef vector[vector[Call]] calls
    cdef vector[int64_t] sizes  # states in each rule
    cdef vector[int] groups
    cdef vector[int] order  # callees first, and the members of a group together

    cdef bint nests_itself(self, int rule) noexcept
    cdef int find_groups(self) except -1
