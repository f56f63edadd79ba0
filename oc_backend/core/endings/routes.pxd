cimport cython
from libcpp.vector cimport vector

from oc_backend.core.endings.spelling cimport Speller
from oc_backend.core.machines.frames cimport Frames
from oc_backend.core.network.network cimport Network
from oc_backend.support.interner cimport Interner, length_of, sequence_of


cdef struct Route:
    int weight  # what makes one ending better than another; NO_ENDING if none is known
    int text  # its number in `Routes.texts`


@cython.final
cdef class Routes:
    cdef Network network
    cdef Frames frames
    cdef Speller speller
    cdef Interner texts
    cdef vector[Route] terminals  # the text that stands for each
    cdef vector[int] places  # of each KEY_WORD terminal, among its leader's words
    cdef vector[int] closers  # for each object table, a terminal that closes it, or -1
    # By state. These two leave frames aside, and so are only a guide to the way.
    cdef vector[int] weights  # of the lightest way to the rule's end
    cdef vector[int] lengths  # symbols on that way
    cdef vector[Route] rules  # at a start state: the whole rule's
    cdef Interner keys  # a state and a frame...
    cdef vector[Route] found  # ...and the route from there

    cdef Route of_symbol(self, int symbol) noexcept nogil
    cdef int get(self, int state, int frame, Route* route) except -1 nogil
    cdef size_t nbytes(self) noexcept nogil


cdef inline int add_text(Interner* texts, int number, vector[int]* text) except -1 nogil:
    text.insert(text.end(), sequence_of(texts, number), sequence_of(texts, number) + length_of(texts, number))
    return 0
