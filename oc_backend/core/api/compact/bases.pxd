cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

cdef enum:
    FOLD_WORDS = 32


cdef struct Fold:
    # The exclusive or of a row's pieces of this size. Two rows differ in no fewer bits than their folds, and in
    # about as many if those are few.
    uint64_t[FOLD_WORDS] bits


cdef struct Slot:
    size_t used_in  # the last step with a mask that speaks of it
    size_t set_in  # the step that gave it its row
    int tokens  # how many its row allows


@cython.final
cdef class Bases:
    cdef int words
    cdef int most_slots
    cdef size_t step  # its sender counts this up
    cdef vector[Slot] slots
    cdef vector[Fold] folds
    cdef vector[vector[uint32_t]] rows
    cdef vector[int] change  # the bases that have been set since its sender last took this

    cdef int describe(self, const uint32_t* row, vector[int]* difference) except -1 nogil
