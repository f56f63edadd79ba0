from oc_backend.grammar.expressions cimport Expressions
from oc_backend.grammar.facts cimport Facts


cdef Facts* derive(Expressions store, int node) except NULL nogil
