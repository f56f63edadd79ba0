from libc.stdint cimport int64_t

from oc_backend.core.lexer.building cimport TableBuilder
from oc_backend.core.lexer.lexemes cimport PatternState
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.tokens.trie cimport Node


cdef struct OutcomesKey:
    PatternState* state
    const Node* node
    int64_t least


cdef struct Outcome:
    # Where some tokens leave a pattern that they stay inside.
    PatternState* state
    int least
    Part tokens


cdef struct Outcomes:
    Outcome* each
    int count


cdef Outcomes* sort_by_outcome(TableBuilder builder, const OutcomesKey* key) except NULL nogil
