cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport State
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.lexer.tables cimport Tables
from oc_backend.core.tokens.words cimport Words
from oc_backend.support.storage cimport Arena, ByteSet

cdef enum:
    SKIP = -1

cdef enum:  # form.Kind, then a word of the KEY terminal before it
    PATTERN, WORDS, TOKENS, IMPORT, ECHO, WORD

cdef enum:  # form.Action
    NO_ACTION, OPEN_FRAME, COUNT, COUNTED, MORE, KEY, OTHER_KEY, CLOSE

cdef enum:  # form.Mark, with IN_JSON as the opposite of PROSE in a grammar that needs memory
    NAMING = 1
    IN_JSON = 2
    REMEMBER = 4
    WIDE = 8
    TIGHT = 16
    OPEN_KEY = 32
    SCARCE_KEY = 64

cdef enum:
    UNIQUE_ITEMS, NOT_EQUAL, NOT_MEMBER_OF


cdef struct Edge:
    int symbol  # a terminal, SKIP, or -2 - the start state of a rule
    int target


cdef struct Place:
    # A state of a rule. Its edges are sorted by symbol.
    int first_edge
    int first_terminal  # the first of its edges that reads one
    int end_edge
    int rule  # the rule's start state, or -1 if nothing reaches it; the end state comes next
    bint nullable  # the rule can end from here without reading
    bint tail  # ...and can do nothing else


cdef struct Shape:
    # A form.ObjectTable.
    int keys
    int ordered
    int least
    int most
    int others
    int witnesses  # as bits
    int loose_required
    uint8_t* required
    int* required_from  # for each ordered key, how many required ones are left from there on


cdef struct Check:
    int rule
    int slot
    uint64_t source


cdef struct Terminal:
    int kind
    int marks
    int action
    int first
    int second
    int leader  # itself, or for a word its KEY terminal
    int pattern  # its number in the lexicon
    int least
    int most
    State* state
    Words words
    Part tokens
    uint64_t source  # of an echo: the hash of its key
    int first_check
    int end_check
    bint quoted  # a JSON string
    bint punctuation  # in JSON: neither a string nor a number
    ByteSet starts  # holds every byte that it can start with
    ByteSet follow  # ...and that can come after it
    int variant  # of its tables


@cython.final
cdef class Network:
    cdef Tables tables
    cdef Arena arena
    cdef vector[Place] places
    cdef vector[Edge] edges
    cdef vector[Terminal] terminals
    cdef vector[Shape] shapes
    cdef vector[Check] checks
    cdef vector[int] rules  # the start states that can be reached; the first is that of a rule that nothing calls
    cdef bint needs_memory
    cdef bint reads_tokens
    cdef set charged  # the patterns that count toward `work`
    cdef size_t work
    cdef list pieces
    cdef list check_sources
    cdef list shape_sources

    cdef str origin(self, int state)
    cdef object source(self, int terminal)
    cdef size_t nbytes(self) noexcept nogil


cdef inline int first_edge_from(Network network, int state, int symbol) noexcept nogil:
    # The state's first edge whose symbol is at least this one.
    cdef int low = network.places[state].first_edge, high = network.places[state].end_edge, middle
    while low < high:
        middle = (low + high) >> 1
        if network.edges[middle].symbol < symbol:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline bint is_end(Network network, int state) noexcept nogil:
    return network.places[state].rule == state - 1 and state > 0
