cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from oc_backend.core.endings.reach cimport Reach
from oc_backend.core.endings.routes cimport Routes
from oc_backend.core.endings.spelling cimport Speller
from oc_backend.core.lexer.lexemes cimport PatternState
from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Network
from oc_backend.support.interner cimport Interner


cdef struct Ending:
    int text  # its number in `Endings.texts`; -1 until it is worked out
    int flags  # see `flags_in`
    int tokens  # what it takes, with an allowance for its free keys; -1 until it is cut
    int bytes_  # likewise, were each byte a token; NO_ENDING where that cannot be


@cython.final
cdef class Endings:
    cdef Network network
    cdef Machine machine
    cdef Speller speller
    cdef Routes routes
    cdef vector[int64_t] rests  # for each terminal, its `longest_rest`
    cdef Reach reach
    cdef int64_t detour  # see `find_detour`
    cdef bint has_longest  # some terminal has that role, which the texts here do not heed
    cdef bint repeats_values  # some terminal is governed
    cdef bint starts_tight  # some terminal's first token can already leave too little of its token limit
    cdef Interner texts
    cdef vector[Ending] of_positions
    cdef Interner rest_keys  # a pattern's state and least length...
    cdef vector[int] rest_tokens  # ...and the tokens in its rest
    cdef vector[int] scratch

    cdef int tokens_after(self, int position, int enough, int* flags) except -1 nogil
    cdef int tokens_within(self, PatternState* state, int least) except -1 nogil
    cdef int estimate(self, const Thread* thread, int enough, int* flags, vector[int]* text) except -1 nogil
    cdef size_t nbytes(self) noexcept nogil
