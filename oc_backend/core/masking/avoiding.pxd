from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.reader cimport Reader

cdef enum:  # what is known of the tokens that stay within a value at risk
    NOTHING_KNOWN
    OTHERS_ARE_LIVE  # than those found, about which the reader must be asked
    THESE_ARE_DEAD  # ...and the rest are live


cdef int judge_listed(Reader reader, bint* is_live) except -1 nogil
cdef int find_dead_tokens(Reader reader, const Thread* thread, bint has_begun, vector[uint32_t]* found) except -1 nogil
