from oc_backend.grammar.expressions cimport Expressions, Facts


cdef Facts* derive(Expressions store, int node) except NULL nogil
