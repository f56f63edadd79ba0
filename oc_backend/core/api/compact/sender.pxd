cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.api.compact.bases cimport Bases
from oc_backend.core.api.compact.masks cimport Entry
from oc_backend.core.masking.output cimport Output
from oc_backend.core.masking.plan cimport Plan
from oc_backend.support.interner cimport Interner


cdef struct Planned:
    int mask
    size_t found_in  # the step, or 0 if the plan has no mask yet


cdef struct Placed:
    size_t step  # the last one whose differences hold the mask
    int at


@cython.final
cdef class Sender:
    cdef object series
    cdef Py_ssize_t revision
    cdef list unsent  # the newest changes to the bases, unless masks with them have left
    cdef Bases bases
    cdef readonly int words
    # Memos, which only save time.
    cdef Interner masks  # each a Difference with its items
    cdef vector[Placed] placed  # by mask
    cdef Interner plans  # each the key of a note
    cdef vector[Planned] planned  # by plan
    # The step that has begun.
    cdef bint has_begun
    cdef int stride
    cdef vector[int] row_masks
    cdef vector[vector[int]] notes  # by request; whoever is about to write them clears them first
    # Scratch.
    cdef Plan plan
    cdef vector[uint32_t] row
    cdef vector[int] difference
    cdef vector[int] differences
    cdef vector[Entry] entries

    cdef int check_rows(self, Py_ssize_t first, Py_ssize_t count) except -1
    cdef int note(self, size_t request, int position, Output output, Plan* plan) except -1 nogil
    cdef int read_notes(self, size_t request) except -1 nogil
