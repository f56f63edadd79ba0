cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.trie cimport Tokens

cdef enum:
    NO_TOKEN = 0x7FFFFFFF  # as a rank, it comes after every token


cdef struct Symbol:
    # A stretch of the piece that is being merged.
    int start
    int token
    int joined  # the token for it and the next symbol together


@cython.final
cdef class Cutter:
    cdef Tokens tokens
    cdef vector[int] named  # special tokens that stand for their spelling
    # Habits of the tokenizer, as its tokens show them.
    cdef bint marks_take_breaks
    cdef bint digits_take_space
    cdef int most_digits  # in one token
    cdef vector[Symbol] symbols  # scratch

    cdef int find(self, const uint8_t* data, int length) noexcept nogil
    cdef int cut(self, const uint8_t* text, int start, int end, size_t most, vector[int]* out) except -1 nogil
