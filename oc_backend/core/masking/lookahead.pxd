from oc_backend.core.masking.reader cimport Reader, is_at_risk


cdef int find_way_out(Reader reader) except -1 nogil


cdef inline int is_live(Reader reader) except -1 nogil:
    # Whether the text can be finished. The structure always can, so only a value at risk needs a search.
    return not is_at_risk(reader) or find_way_out(reader)
