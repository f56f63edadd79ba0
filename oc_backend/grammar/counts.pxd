from oc_backend.grammar.expressions cimport Expressions


cdef int merge_counts(Expressions store, int node, int* work) except -1 nogil
cdef int clamp_counts(Expressions store, int node, int count) except -1 nogil
