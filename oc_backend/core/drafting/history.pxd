cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.support.bytesets cimport ByteSet

cdef enum:
    BREAK = 0  # a byte that stands between texts, and is never copied
    MARGIN = 4  # so many of them open the text, so that looking back needs no check


cdef struct Match:
    # An earlier place whose text ends as the present one does.
    int source  # the offset of the byte that came next there; 0 if there is no such place
    int length  # of the text in common
    bint contested  # another place, as good, went on otherwise


@cython.final
cdef class History:
    cdef vector[uint8_t] text  # the prompt, the output, and during a draft the guess
    cdef int output_start
    cdef int indexed  # the offsets below this one are in the chains
    cdef vector[int] newest  # for each hash of the bytes before an offset, the last such offset, or 0
    cdef vector[int] earlier  # for each offset, the one before it with the same hash, or 0

    cdef int index(self) except -1 nogil
    cdef void forget_output(self) noexcept nogil
    cdef Match find(self, const ByteSet* wanted) noexcept nogil
    cdef bint prompt_has(self, const uint8_t* word, int length) noexcept nogil
