from oc_backend.core.drafting.guess cimport Guess


cdef int guess_text(Guess guess) except -1 nogil
