cimport cython
from libcpp.vector cimport vector

from oc_backend.core.network.network cimport Edge, Network


cdef struct Reduction:
    int target  # a rule's end, or a join
    int length


cdef struct Cell:
    # One LR(0) state. Its moves are sorted by symbol.
    int first_move
    int first_terminal
    int end_move
    int first_reduction
    int end_reduction
    int first_item
    int end_item
    int state  # one of its network states, for messages


@cython.final
cdef class Automaton:
    cdef Network network
    cdef vector[Cell] cells
    cdef vector[Edge] moves
    cdef vector[Reduction] reductions
    cdef vector[Reduction] items  # the cells' kernels: each a state, and the symbols read since its rule began
    cdef vector[int] entries  # for each join, its cell; -1 for other states
    cdef long work  # what is left of the certificate's budget

    cdef int go(self, int cell, int symbol) noexcept nogil
    cdef int after(self, int base, int target) noexcept nogil


cdef Automaton build_automaton(Network network)
