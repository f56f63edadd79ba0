from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from oc_backend.core.endings.routes cimport Routes
from oc_backend.core.endings.spelling cimport Speller
from oc_backend.core.lexer.lexemes cimport Lexicon
from oc_backend.core.network.network cimport Terminal


cdef struct Reach:
    # After `read` bytes and any one token more, some ending has at most `fixed + per_byte * read` tokens.
    int64_t fixed  # NO_ENDING if no such bound is known
    int64_t per_byte


cdef int64_t longest_rest(Lexicon lexicon, const Terminal* terminal) except -1
cdef int64_t find_detour(Speller speller, const vector[int64_t]* rests) except -1
cdef Reach find_reach(Routes routes, const vector[int64_t]* rests) except *
