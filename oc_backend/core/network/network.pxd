cimport cython
from libcpp.algorithm cimport binary_search
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport PatternState
from oc_backend.core.lexer.tables cimport Tables
from oc_backend.core.network.objects cimport ObjectLayout
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.tokens.suffixes cimport Suffixes
from oc_backend.core.tokens.words cimport WordList
from oc_backend.support.arena cimport Arena
from oc_backend.support.bytesets cimport ByteSet

cdef enum:
    SKIP = -1  # the symbol of an edge that reads nothing
    NO_RULE = -1
    # The two states of a rule of our own that only calls the root, so that acceptance is the same on every machine.
    BEGINNING = 0
    ACCEPTED = 1

cdef enum:  # the kinds of terminal
    PATTERN
    WORDS
    SUBSTRING
    QUOTE  # a substring that a pattern matches
    TOKENS  # one whole token
    DICTATED  # a stateful rule supplies its text
    KEY_WORD  # one word of the KEY or BY_WORD terminal before it

cdef enum:  # roles that linking adds to those of `grammar.terminals`
    IN_JSON = 1 << 16  # side memory follows its text
    UNDECLARED_KEY = 32 | 64  # ENDLESS_KEY or EXHAUSTIBLE_KEY
    BEFORE_RULED = 8 | 16  # BEFORE_INEXHAUSTIBLE or BEFORE_EXHAUSTIBLE


cdef struct Edge:
    int symbol  # a terminal, SKIP, or the call of a rule
    int target


cdef struct RuleState:
    # Its edges are sorted by symbol: calls, then skips, then terminals.
    int first_edge
    int first_terminal
    int end_edge
    int rule  # a rule goes by its start state; NO_RULE if nothing reaches this one
    bint nullable  # the rule can end from here without reading
    bint tail  # ...and can do nothing else


cdef struct Terminal:
    int kind
    int roles
    int leader  # itself, or for a KEY_WORD its KEY terminal
    # Its action on the frame, and that action's arguments.
    int action
    int least_count
    int most_count
    int table
    int witnesses
    int value_kind
    # A PATTERN's or a QUOTE's number in the lexicon, its first state and its length bounds.
    int pattern
    PatternState* state
    int least
    int most
    int most_tokens  # that may hold any of its bytes; 0 for no limit
    const ByteSet* table_follow  # `follow` or more, for the keys of its tables
    WordList words
    const Suffixes* suffixes  # its lexeme owns them
    bint takes_any_text  # a QUOTE that only its lengths limit
    Part tokens
    bint excludes  # its tokens are all but some
    # Stateful rules, as indexes into `Network.checks`.
    int first_check  # those from here to `end_check` judge the value that ends just before the terminal
    int end_check
    int own_check  # this one judges the terminal's own text; -1 if none does
    int label  # this one's rule is what its lexeme stands for; -1 if none
    bint is_governed  # its own check lists its tokens, so recipes do not
    bint quoted  # a JSON string
    bint punctuation  # in JSON: neither a string nor a number
    ByteSet starts  # holds every byte that it can start with
    ByteSet follow  # ...and that can come after it


@cython.final
cdef class Piece:
    cdef object grammar
    cdef int first_state
    cdef int first_terminal


@cython.final
cdef class Network:
    # It does not change once its program is made, so it is read without a lock.
    cdef Tables tables
    cdef Arena arena  # owns the terminals' words and tokens, and the arrays of the objects
    cdef vector[RuleState] states
    cdef vector[Edge] edges
    cdef vector[Terminal] terminals
    cdef vector[ObjectLayout] objects
    cdef vector[int] rules  # those that can be reached, from BEGINNING on
    cdef bint needs_memory
    cdef bint reads_tokens
    cdef bint limits_tokens
    cdef int dictated  # how many terminals are
    cdef vector[int] reserved  # in order, the text tokens that it names as tokens, and so never reads as text
    cdef list pieces  # the grammars that it was linked from, each a `Piece`
    cdef list held  # the quotes that its terminals point into
    cdef list checks  # each a `form.Check`
    cdef list object_tables  # the `ObjectTable` of each of `objects`

    cdef str origin(self, int state)
    cdef object lexeme(self, int terminal)
    cdef size_t nbytes(self) noexcept nogil


cdef inline bint is_call(int symbol) noexcept nogil:
    return symbol < SKIP


cdef inline int callee(int symbol) noexcept nogil:
    return -2 - symbol


cdef inline int call_of(int rule) noexcept nogil:
    return -2 - rule


cdef inline int end_of(int rule) noexcept nogil:
    return rule + 1


cdef inline int rule_ending_at(int state) noexcept nogil:
    return state - 1


cdef inline bint is_end(Network network, int state) noexcept nogil:
    return state != BEGINNING and network.states[state].rule == rule_ending_at(state)


cdef inline bint is_edge_before(const Edge& left, const Edge& right) noexcept nogil:
    return left.symbol < right.symbol or (left.symbol == right.symbol and left.target < right.target)


cdef inline int word_terminal(int leader, int word) noexcept nogil:
    # The KEY_WORD terminal for a word of a KEY terminal.
    return leader + 1 + word


cdef inline int first_edge_from(Network network, int state, int symbol) noexcept nogil:
    # The state's first edge whose symbol is at least this one.
    cdef int low = network.states[state].first_edge, high = network.states[state].end_edge, middle
    while low < high:
        middle = (low + high) >> 1
        if network.edges[middle].symbol < symbol:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline bint has_roles(const Terminal* terminal, int roles) noexcept nogil:
    return terminal.roles & roles == roles


cdef inline bint is_among(vector[int]* sorted_tokens, int token) noexcept nogil:
    return binary_search(sorted_tokens.begin(), sorted_tokens.end(), token)
