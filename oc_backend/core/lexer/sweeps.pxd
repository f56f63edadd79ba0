from libcpp.vector cimport vector

from oc_backend.core.lexer.effort cimport Effort, Spot
from oc_backend.core.lexer.lexemes cimport Lexicon, PatternState
from oc_backend.core.lexer.table cimport TableKey


cdef cppclass Sweep:
    # What is asked:
    Spot spot
    int horizon  # No word has more letters.
    int free_need  # the table's
    size_t most_work
    int kinds  # of which the state takes every character
    # What is found:
    int length  # Every word of those kinds and of at most so many characters stays inside the lexeme,
    int inexhaustible  # and with at most so many leaves it inexhaustible.
    vector[int] needs  # for each length from 1, the `Need` of those words; 0 or absent if it is not to be listed
    bint endless  # see `Table.endless`
    bint complete  # no other word stays inside
    bint may_end  # the lexeme may end within a word
    # The states after all words of one length, and of the next.
    vector[PatternState*] level
    vector[PatternState*] following


cdef int sweep_words(Lexicon lexicon, Effort* effort, const TableKey* key, Sweep* sweep) except -1 nogil
