from oc_backend.grammar.expressions cimport Expressions
from oc_backend.grammar.facts cimport Facts


cdef Facts* derive(Expressions store, int node) except NULL nogil
cdef int heeds_what_follows(Expressions store, int node) except -1 nogil
