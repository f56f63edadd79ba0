from libc.stdint cimport uint32_t


cdef int open_rows(bitmask, int words, Py_buffer* view) except -1


cdef inline uint32_t* row_at(const Py_buffer* view, Py_ssize_t row) noexcept nogil:
    return <uint32_t*>(<char*>view.buf + row * view.strides[0])
