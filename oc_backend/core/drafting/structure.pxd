from oc_backend.core.drafting.guess cimport Guess

cdef enum:
    AT_SCALAR = 2  # A number, `true`, `false` or `null` comes next.


cdef int guess_follower(Guess guess, float odds) except -1 nogil
cdef int guess_structure(Guess guess) except -1 nogil
