cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.lexer.effort cimport Effort
from oc_backend.core.lexer.lexemes cimport Lexicon
from oc_backend.core.lexer.sweeps cimport Sweep
from oc_backend.core.lexer.table cimport Need, Table, TableKey
from oc_backend.core.tokens.slices cimport Slices
from oc_backend.core.tokens.trie cimport Entry, Node, Tokens
from oc_backend.support.arena cimport Arena
from oc_backend.support.bytesets cimport ByteSet
from oc_backend.support.interner cimport Interner
from oc_backend.support.locks cimport SharedMemo


cdef struct CopyKey:
    const Node* node
    ByteSet barred


@cython.final
cdef class TableBuilder:
    cdef Lexicon lexicon
    cdef Tokens tokens
    cdef Slices slices
    cdef const Node* space  # the root's child for the tokens that start with a space
    cdef Arena arena  # owns the tables' tokens, and the tries of their exits
    cdef Arena heads  # owns the tables and their lists of exits, which every recipe reads
    cdef size_t step_work  # the limit
    cdef Interner remainder_keys
    cdef vector[Node*] remainders
    cdef SharedMemo copies  # of nodes less some children, and of the root less the tokens inside a table

    # The table being built.
    cdef Effort effort
    cdef size_t most_work
    cdef size_t explored  # states, by `takes_letters`
    cdef TableKey key
    cdef Table* table
    cdef Sweep sweep  # the latest
    cdef const Table* spaced  # if not NULL, it stands for all the tokens that go on after a first space
    cdef uint32_t* row  # NULL, or inside tokens...
    cdef int row_count
    cdef vector[uint32_t] inside  # ...and the other ones
    cdef vector[uint32_t] exhaustible
    cdef vector[uint32_t] ended
    cdef vector[Need] needs
    cdef vector[Entry] leaving
    cdef vector[Node*] exits
    cdef vector[int] ends  # the depths at which the lexeme could have ended on the way to the current node

    cdef int shares_space(self, const TableKey* key, TableKey* spaced) except -1 nogil
    cdef Node* without(self, const Node* node, const ByteSet* barred) except NULL nogil
    cdef Table* build(self, const TableKey* key, const Table* spaced, size_t allowance) except NULL nogil
    cdef Table* shorten(self, const Table* measured, const TableKey* key) except NULL nogil
