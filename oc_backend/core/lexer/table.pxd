# A table: the part of a mask that depends on a pattern's state alone.
#
# Each token below a node of a token trie either stays *inside* the lexeme, *leaves* it with some bytes still to be
# read by what comes next, or is refused. A table lists the first sort, and holds tries of what the second have left.

from libc.stdint cimport uint16_t, uint32_t, uint8_t

from oc_backend.core.lexer.lexemes cimport PatternState
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.tokens.trie cimport Node
from oc_backend.support.bytesets cimport ByteSet


cdef struct TableKey:
    # It has no padding, so it is hashed as it is.
    PatternState* state
    Node* node
    const ByteSet* follow  # only exits that start with one of these bytes are kept; see `Tables.share_follow`
    int least  # bounds on the code points still to come
    int most
    int free_need  # if not 0, the table is *measured*: it lists each token that needs more code points than this
    uint8_t longest  # it ends only before a byte on which it cannot go on
    uint8_t stays_open  # the string may not end where it stands
    uint16_t sorts  # `inside` is split by what a rule could do to its tokens


cdef struct Exit:
    Node* node  # what tokens have left once the lexeme has ended
    ByteSet bytes_  # how that starts


cdef struct Need:
    int length  # code points in the shortest rest of the lexeme that starts with the token
    uint32_t token


cdef struct Table:
    TableKey key
    Part inside  # the tokens that end within the lexeme
    Exit* exits
    int exit_count  # -1 if the exits are not known
    size_t work  # of building it, had nothing been built before
    const Node* remainders  # the exit that is a trie of its own, or NULL. Tables share it...
    size_t remainder_work  # ...and so the work of building it
    # Of a sorted table, whose `inside` keeps only the tokens after which the lexeme is inexhaustible:
    Part exhaustible  # after these, few enough texts remain that a rule could forbid them all
    Part ended  # these end with the closing quote
    # Of a measured table, from which those for tighter length bounds are cut:
    Need* needs
    int need_count
    int free_need  # needs up to this are not listed
    int longest_need  # of any token, inside or leaving
    int exit_need  # the most code points that a leaving token has inside
    bint endless  # after every inside token, the lexeme may go on for any length
