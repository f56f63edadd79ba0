from oc_backend.core.network cimport Network
from oc_backend.core.tables cimport Tables


cdef Network link(grammar, bound, Tables tables)
