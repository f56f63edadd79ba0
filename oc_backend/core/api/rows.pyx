"""Checks that a bitmask is safe to write, and gives its rows."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
from libc.stdint cimport uintptr_t


cdef int check(const Py_buffer* view, int words) except -1:
    cdef const char* code = view.format + (view.format[0] in b"@=<")
    if view.itemsize != 4 or code[0] not in b"il" or code[1]:
        raise TypeError("the bitmask must be int32; make it with allocate_bitmask")
    if view.ndim != 2 or (words and view.shape[1] != words):
        shape = [view.shape[i] for i in range(view.ndim)]
        raise ValueError(f"the bitmask must have the shape [rows, {words or 'words'}], not {shape}")
    if view.readonly:
        raise ValueError("the bitmask is read-only")
    if (
        (view.shape[1] > 1 and view.strides[1] != 4) or (<uintptr_t>view.buf | view.strides[0]) % 4
        or (view.shape[0] > 1 and abs(view.strides[0]) < 4 * view.shape[1])
    ):
        raise ValueError("each row of the bitmask must be contiguous, aligned and apart from the others")
    return 0


cdef int open_rows(bitmask, int words, Py_buffer* view) except -1:
    """Take a view, which the caller releases. With 0 `words`, any width will do."""
    if not PyObject_CheckBuffer(bitmask):
        if not getattr(bitmask, "is_cpu", False):
            raise TypeError(f"the bitmask must be a NumPy array or a CPU tensor, not this {type(bitmask).__name__}")
        bitmask = bitmask.numpy()
    PyObject_GetBuffer(bitmask, view, PyBUF_RECORDS_RO)
    if view.ndim and not view.strides:  # ctypes leaves them out, and a memoryview fills them in.
        PyBuffer_Release(view)
        PyObject_GetBuffer(memoryview(bitmask), view, PyBUF_RECORDS_RO)
    try:
        return check(view, words)
    except BaseException:
        PyBuffer_Release(view)
        raise
