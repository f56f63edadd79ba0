cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.drafting.history cimport History
from oc_backend.core.drafting.outline cimport Stretch
from oc_backend.core.masking.reader cimport Reader


cdef struct Candidate:
    # What is left to write of a word.
    const uint8_t* data
    int length
    float weight


@cython.final
cdef class Listed:
    cdef History history
    # Set before `gather`.
    cdef Stretch last_key  # of the object that is open
    cdef Stretch precedent  # the word that stood at this place the last time
    cdef float precedent_weight
    # Set by it.
    cdef vector[Candidate] candidates
    cdef float unlisted  # the weight of all else that could come
    cdef bint has_keys  # whether any are declared here
    cdef int keys_ahead  # how many of the candidates are declared after `last_key`
    # Set by `choose`.
    cdef vector[float] odds  # of each byte of the choice, given those before it

    cdef int gather(self, Reader reader) except -1 nogil
    cdef bint is_likely(self) noexcept nogil
    cdef const Candidate* choose(self) except NULL nogil
