from oc_backend.core.masking.reader cimport Reader


cdef bytes allowed_bytes(Reader reader, int most)
cdef bytes forced_bytes(Reader reader)
cdef object explain(Reader reader, bytes text)
