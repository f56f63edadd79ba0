from oc_backend.core.network.network cimport Network
from oc_backend.core.lexer.tables cimport Tables


cdef Network link(grammar, bound, Tables tables)
