cimport cython
from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from oc_backend.core.endings.endings cimport Endings
from oc_backend.core.masking.planner cimport Planner
from oc_backend.core.masking.reader cimport Reader
from oc_backend.core.masking.recipes cimport Share


@cython.final
cdef class Narrower:
    cdef Reader reader
    cdef Planner planner
    cdef Endings endings
    cdef int words  # in a row
    # The mask being narrowed.
    cdef const uint32_t* wide
    cdef uint32_t* row
    cdef int room  # tokens for the ending after this one, without the stop token; UNBOUNDED for token limits alone
    cdef int64_t detour  # the most tokens that rules can add to an ending for one value; NO_ENDING if not known
    cdef int64_t trial_work  # what is left for judging tokens by finding their endings
    cdef int sampled_start  # words whose start has been tried with a wide margin...
    cdef bint sample_fits  # ...and how that went
    cdef vector[uint32_t] judged  # a row of the tokens that some piece has spoken for
    cdef vector[Share] shares
    cdef vector[uint32_t] ids

    cdef int narrow(self, const uint32_t* wide, int room, uint32_t* row) except -1 nogil
    cdef int find_witness(self, uint32_t token, vector[int]* tokens) except -1 nogil
