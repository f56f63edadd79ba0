cimport cython
from libc.stdint cimport uint32_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport Lexicon, State
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.tokens.slices cimport Slice, Slices
from oc_backend.core.tokens.trie cimport Entry, Node, Tokens
from oc_backend.support.storage cimport Arena, ByteSet, Interner

cdef enum:  # variants of a table
    SHUT = 2  # the string may not end where it stands
    SORTED = 4  # `inside` is split into ample, scarce and ended tokens
    MEASURED = 8  # it knows what each long token needs of a length bound
    FREE_NEED = 4  # Seven bits from this one hold the need above which a measured table lists its tokens.
    FOLLOW = 11  # The bits from this one number the set of bytes that its exits may start with; 0 is all.


cdef struct Exit:
    Node* node  # what tokens have left once the lexeme has ended
    ByteSet bytes_  # how that starts


cdef struct Need:
    int length  # of the shortest rest of the lexeme that starts with the token
    uint32_t token


cdef struct Table:
    Part inside  # the tokens that end within the lexeme
    Exit* exits
    int exit_count
    int free_need  # needs up to this are not listed
    int longest_need
    int exit_need
    bint endless  # after every inside token, the lexeme may go on for any length
    Part scarce  # SORTED: after these, few enough texts remain that a rule could forbid them all
    Part ended  # SORTED: these end with the closing quote
    Need* needs  # MEASURED
    int need_count


@cython.final
cdef class Tables:
    cdef readonly Lexicon lexicon
    cdef readonly Tokens tokens
    cdef Slices slices
    cdef const Node* space  # the root's child
    cdef mutex lock
    cdef Arena arena
    cdef Interner keys
    cdef vector[Table*] tables
    cdef Interner follows
    cdef Interner remainder_keys
    cdef vector[Node*] remainders
    cdef size_t own_bytes
    cdef size_t program_bytes

    # The table being built.
    cdef Table* table
    cdef int variant
    cdef ByteSet follow
    cdef const Slice* slice_
    cdef const Slice* spaced  # for the tokens that start with a space
    cdef vector[uint32_t] inside
    cdef vector[uint32_t] scarce
    cdef vector[uint32_t] ended
    cdef vector[Need] needs
    cdef vector[Entry] leaving
    cdef vector[Node*] exits
    cdef vector[int] ends

    cdef Table* get(self, State* state, Node* node, int least, int most, int variant) except NULL nogil
    cdef int follow_variant(self, const ByteSet* follow) except -1 nogil
    cdef size_t size(self) noexcept nogil
