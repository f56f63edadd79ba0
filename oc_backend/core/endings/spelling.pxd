cimport cython
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport Lexicon, PatternState
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.core.tokens.trie cimport Entry, Tokens
from oc_backend.support.bytesets cimport ByteSet


@cython.final
cdef class Speller:
    cdef Network network
    cdef Lexicon lexicon
    cdef Tokens tokens
    cdef vector[int] stops  # sorted
    cdef ByteSet single  # the bytes that have a token to themselves
    cdef bint spells_all  # every byte of UTF-8 has
    cdef vector[int] fewest  # scratch: for each place in a text, the tokens that its rest takes...
    cdef vector[Entry] first  # ...and the first of them

    cdef int add_pattern(self, PatternState* state, int least, vector[int]* text) except -1 nogil
    cdef int add_rest(self, const Terminal* terminal, const Thread* thread, vector[int]* text) except -1 nogil
    cdef int add_terminal(self, const Terminal* terminal, int word, vector[int]* text) except -1 nogil
    cdef int cut(self, const int* text, int length, vector[int]* tokens) except -1 nogil


cdef int shortest_word(const Terminal* terminal, const Thread* thread) noexcept nogil
cdef int is_broad(Lexicon lexicon, const Terminal* terminal) except -1 nogil
cdef int flags_for(Lexicon lexicon, const Terminal* terminal) except -1 nogil
