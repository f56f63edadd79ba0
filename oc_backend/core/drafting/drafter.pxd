cimport cython
from libcpp.vector cimport vector

from oc_backend.core.drafting.guess cimport Guess
from oc_backend.core.drafting.outline cimport Outline, Style
from oc_backend.core.masking.output cimport Output
from oc_backend.core.tokens.trie cimport Tokens


@cython.final
cdef class Drafter:
    cdef Tokens tokens
    cdef Guess guess
    cdef Outline outline  # at the end of the tokens that it has read
    cdef Style prompt_style
    cdef size_t read  # how many of the output's those are
    cdef vector[int] drafted

    cdef void keep(self, size_t count) noexcept nogil
    cdef int catch_up(self, const vector[int]* tokens) except -1 nogil
    cdef list draft(self, Output output, size_t count)
    cdef list look_up(self, const vector[int]* tokens, size_t count)
