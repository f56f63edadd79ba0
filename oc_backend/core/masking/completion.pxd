from libcpp.vector cimport vector

from oc_backend.core.endings.endings cimport Endings
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.reader cimport Reader
from oc_backend.core.network.network cimport Terminal


cdef int complete(Reader reader, Endings endings, int enough, vector[int]* tokens) except -1 nogil
cdef int ends_within_limit(Endings endings, const Terminal* terminal, const Thread* thread, int used) except -1 nogil
cdef int count_token(Reader reader, Endings endings) except -1 nogil
