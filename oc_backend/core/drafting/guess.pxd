cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.drafting.cutting cimport Cutter
from oc_backend.core.drafting.history cimport History, Match
from oc_backend.core.drafting.listed cimport Listed
from oc_backend.core.drafting.odds cimport Odds
from oc_backend.core.drafting.outline cimport Field, Fields, Outline
from oc_backend.core.masking.reader cimport Reader
from oc_backend.support.bytesets cimport ByteSet


@cython.final
cdef class Guess:
    cdef History history  # its text ends with the guess
    cdef Cutter cutter
    cdef Listed listed
    cdef Fields fields
    cdef const Odds* odds
    # The rest is set anew for each draft.
    cdef Reader reader  # None if no constraint applies
    cdef Outline outline
    cdef ByteSet allowed  # at least the bytes that may come next
    cdef int start  # of the guess in the text
    cdef int last_token_start
    cdef vector[float] chances  # for each byte, that the guess is right up to and with it
    cdef float chance  # the last of those
    cdef float least_chance
    cdef int pieces_left  # Each piece of text takes a token at least.
    cdef Match match  # what is being copied
    cdef int origin  # of the match: a trend, FROM_OUTPUT or FROM_PROMPT

    cdef int say(self, uint8_t byte, float odds) except -1 nogil
    cdef const Field* field(self) noexcept nogil
    cdef int say_listed(self) except -1 nogil
    cdef int gather(self) except -1 nogil


cdef inline int end_of(Guess guess) noexcept nogil:
    return guess.history.text.size()


cdef inline bint is_fresh(Guess guess) noexcept nogil:
    # Whether nothing has been guessed yet, so that the model itself has ended a token here.
    return guess.chances.empty()
