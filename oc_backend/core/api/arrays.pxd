# Finds a row of a NumPy bitmask without the buffer protocol, which costs a tenth of a warm mask.
#
# NumPy's own accessors are inlined into every extension, so the head of an array is part of its stable ABI. Even so,
# `learn_arrays` trusts it only once it has agreed with the protocol.

from cpython.object cimport Py_TYPE
from cpython.ref cimport PyObject
from libc.stdint cimport uint32_t

cdef enum:
    USABLE = 0x0501  # the flags C_CONTIGUOUS, ALIGNED and WRITEABLE


cdef struct ArrayHead:
    char* data
    int ndim
    Py_ssize_t* shape
    Py_ssize_t* strides
    void* base
    void* dtype
    int flags


cdef struct Arrays:
    # These are NULL until they are learned. NumPy never frees either.
    void* array_type
    void* int32


cdef inline const ArrayHead* head_of(array) noexcept:
    return <const ArrayHead*>(<PyObject*>array + 1)


cdef inline int learn_arrays(Arrays* known, numpy, bitmask, const Py_buffer* view) except -1:
    # `view` is the bitmask's, and has been checked. `numpy` is the module, or None if nobody has imported it.
    if numpy is None or type(bitmask) is not numpy.ndarray or head_of(bitmask).data != view.buf:
        return 0
    dtype = bitmask.dtype
    if dtype is numpy.dtype("int32") and head_of(bitmask).dtype == <void*>dtype:
        known.array_type, known.int32 = <void*>Py_TYPE(bitmask), <void*>dtype
    return 0


cdef inline uint32_t* plain_row(const Arrays* known, bitmask, Py_ssize_t row, int words) noexcept:
    # The row, if all is as usual; else NULL.
    cdef const ArrayHead* head = head_of(bitmask)
    if <void*>Py_TYPE(bitmask) != known.array_type or head.dtype != known.int32 or head.flags & USABLE != USABLE:
        return NULL
    if head.ndim != 2 or head.shape[1] != words or not 0 <= row < head.shape[0]:
        return NULL
    return <uint32_t*>head.data + row * words
