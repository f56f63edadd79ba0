cimport cython
from libc.stdint cimport uint32_t, uint8_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.lexer.bill cimport Bill
from oc_backend.core.lexer.table cimport Table
from oc_backend.core.lexer.tables cimport Tables
from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.literals cimport Stop
from oc_backend.core.network.network cimport Network
from oc_backend.core.tokens.parts cimport Part
from oc_backend.core.tokens.trie cimport Node
from oc_backend.support.arena cimport Arena
from oc_backend.support.interner cimport Interner


cdef struct Caution:
    # What side memory could have to say about the tokens being sorted. It has no padding, so it is part of a key.
    # These come from side memory, as it stands before the token:
    uint8_t at_risk  # the value being read could turn out forbidden
    uint8_t end_refused  # the terminal's own rule would not let its string end here
    uint8_t scarce  # an array may have no value left for an item, here or once another has begun
    # These come from the part of the token that has been walked:
    uint8_t in_doubt  # only the reader can tell
    uint8_t string_ended  # a string has ended, of which side memory knows nothing yet
    uint8_t key_ended  # an undeclared key has
    uint8_t memory_moved  # ...or anything else that could change what a governed terminal reads
    uint8_t unused  # in place of padding


cdef struct Opening:
    # A governed terminal that starts at a node.
    int start
    const Node* node
    Caution caution


cdef struct Recipe:
    # The mask of one thread.
    Part* parts  # surely allowed, but see `assumes_new`
    Part* suspects  # the structure allows these, and a rule may not
    Part at_risk  # ...and these too, which stay within the thread's own listed string
    Opening* openings
    const Table** tables  # all that it was made from, but for the thread's own
    size_t table_work  # theirs, or more
    int table_count
    int work  # of making it, less that of its tables
    int part_count
    int suspect_count
    int opening_count
    bint accepts  # the output may end here
    bint assumes_new  # it takes strings that end within a token to differ from all remembered ones
    bint partial  # it lacks tokens that only the reader can find


cdef struct Share:
    # Some tokens of a recipe, and the thread in whose terminal they end.
    Thread thread  # of a pattern: as it stands at `node`; of any other terminal: after the tokens
    const Node* node
    Part tokens
    bint at_risk  # they may leave a value at risk


cdef struct LongWalk:
    # What many words or suffixes allow from the trie's root, which is the same wherever their terminal stands.
    Part tokens
    const Stop* ends
    int end_count
    size_t work


cdef struct Walked:
    Part tokens
    size_t work


@cython.final
cdef class Recipes:
    cdef Network network
    cdef Machine machine
    cdef Tables tables
    cdef mutex* lock  # the program's
    cdef Arena arena  # owns the recipes, and those of their parts that are not a table's
    cdef Interner keys
    cdef vector[Recipe*] recipes
    cdef Interner long_keys  # a terminal and a thread's place in it
    cdef vector[LongWalk] long_walks
    cdef Interner walk_keys  # sets of threads whose recipes are partial...
    cdef vector[Walked] walks  # ...and what the reader found for them
    cdef size_t most_table_work
    # Buffers that the recipe in the making borrows.
    cdef vector[Part] spare_parts
    cdef vector[uint32_t] spare_ids
    cdef vector[const Table*] spare_tables

    cdef Recipe* get(self, const Thread* thread, Node* node, Caution caution, Bill* bill) except NULL nogil
    cdef Node* left_by(self, const Thread* thread, Caution caution, Bill* bill) except NULL nogil
    cdef Recipe* get_exit(self, int start, const Node* node, Caution caution, Bill* bill) except NULL nogil
    cdef int list_shares(self, const Thread* thread, bint at_risk, vector[Share]* shares) except -1 nogil
    cdef size_t nbytes(self) noexcept nogil
