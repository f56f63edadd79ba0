from oc_backend.core.lexer.tables cimport Tables
from oc_backend.core.network.network cimport Network


cdef Network link(grammar, bound, Tables tables)
