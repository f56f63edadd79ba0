cimport cython
from libcpp.mutex cimport mutex
from libcpp.unordered_set cimport unordered_set

from oc_backend.core.lexer.bill cimport Bill
from oc_backend.core.lexer.building cimport TableBuilder
from oc_backend.core.lexer.lexemes cimport Lexicon
from oc_backend.core.lexer.outcomes cimport Outcomes, OutcomesKey
from oc_backend.core.lexer.table cimport Table, TableKey
from oc_backend.core.tokens.trie cimport Node, Tokens
from oc_backend.support.bytesets cimport ByteSet
from oc_backend.support.locks cimport SharedMemo

cdef enum:
    RECENT_TABLES = 4096


@cython.final
cdef class Tables:
    cdef object __weakref__
    cdef readonly Lexicon lexicon
    cdef readonly Tokens tokens
    cdef SharedMemo tables
    cdef void* recent[RECENT_TABLES]  # some of the same, by a hash of their keys; read and written atomically
    cdef SharedMemo known_outcomes
    cdef mutex building
    cdef TableBuilder builder
    cdef const ByteSet* any_follow
    cdef dict follows  # the GIL guards it, and the bytes objects in it own the sets
    cdef unordered_set[size_t] program_locks  # their addresses, to look at after a fork; the GIL guards it
    cdef bint abandoned  # see `_abandon_tables_in_use`
    # These two are written and read atomically, under no lock. A stale sum only delays a renewal.
    cdef size_t own_bytes
    cdef size_t program_bytes

    cdef Table* get(self, TableKey key, mutex* held, Bill* bill) except NULL nogil
    cdef const Outcomes* outcomes(self, OutcomesKey key, mutex* held) except NULL nogil
    cdef Node* without(self, const Node* node, const ByteSet* barred, mutex* held) except NULL nogil
    cdef Node* outside(self, const Table* table, mutex* held) except NULL nogil
    cdef const ByteSet* share_follow(self, const ByteSet* follow) except NULL
    cdef size_t size(self) noexcept nogil
