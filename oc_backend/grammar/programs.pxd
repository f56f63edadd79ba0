from oc_backend.grammar.expressions cimport Expressions


cdef int load_program(Expressions store, bytes program) except -1
