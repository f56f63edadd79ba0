cimport cython

from oc_backend.core.drafting.drafter cimport Drafter
from oc_backend.core.masking.output cimport Output


@cython.final
cdef class Guide:
    cdef object __weakref__
    cdef object load  # gives the constraint's program in the newest generation of tables
    cdef Output output
    cdef Output successor  # its first tokens on newer tables, while it moves to those; else None
    cdef tuple context  # the prompt's ids, or None
    cdef Drafter drafter  # None until the first draft
    cdef Py_ssize_t failed_draft_at  # how many tokens there are where a draft's row failed, or -1
    cdef size_t move_at  # the size of the tables at which it leaves them for newer ones
    cdef int size  # of the vocabulary
    cdef int words  # in a row
    cdef bint busy  # a call has claimed it; only a holder of the GIL reads or sets this, so the claim is atomic
    cdef readonly object error

    cdef int enter(self) except -1
    cdef int token_id(self, token) except -1
    cdef int fail(self, error) except -1
    cdef int commit(self, int token) except -1
