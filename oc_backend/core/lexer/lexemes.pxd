cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.lexer.runs cimport Run
from oc_backend.grammar.expressions cimport Expressions, Facts
from oc_backend.grammar.lengths cimport fits
from oc_backend.support.storage cimport ACQUIRE, UNBOUNDED, Arena, ByteSet, Interner, atomic_load

cdef enum:  # form.Encoding
    AS_TEXT, AS_JSON, AS_ANY_JSON

cdef enum:
    OPEN  # before the opening quote
    CHAR  # between two code points
    TAIL  # inside a UTF-8 sequence
    ESCAPE  # after a backslash
    HEX  # after \u
    PAIR  # between the halves of a surrogate pair
    DONE  # after the closing quote


cdef struct State:
    Row* row  # NULL until built; published atomically
    void* table  # the unbounded table at the trie's root, likewise
    Facts** options  # what may be left once the code point being read is whole
    int option_count
    int number
    int slack  # see `tables.takes_letters`, whose lock guards these three
    uint8_t safe
    uint8_t unsafe
    uint8_t phase
    uint8_t encoding
    uint8_t accepting


cdef struct Row:
    ByteSet bytes_
    uint64_t loops  # the byte classes (trie.byte_class) whose every code point leads back to the state
    float loop_bits  # the logarithm of how many ASCII bytes do
    Run run
    uint8_t choice[256]
    State* targets[1]  # as many as `choice` names; the first is NULL


cdef struct Pattern:
    State* state  # NULL if it has no text but the empty one
    int least
    int most
    int work  # what loading it counts toward `compile_work`
    bint nullable
    ByteSet alphabet  # holds every byte of every text; empty for a JSON string


@cython.final
cdef class Lexicon:
    cdef mutex lock
    cdef Expressions expressions
    cdef Interner keys
    cdef vector[State*] states
    cdef Arena arena
    cdef vector[int] key
    cdef dict loaded
    cdef dict findings
    cdef vector[Pattern] patterns
    cdef size_t key_bytes
    cdef size_t nbytes
    cdef readonly object limits

    cdef int load(self, lexeme, Pattern* pattern) except -1
    cdef Row* grow(self, State* state) except NULL nogil
    cdef State* state(self, int phase, int encoding, int need, const int* pieces, int length) except NULL nogil
    cdef State* clamp(self, State* state, int count) except NULL nogil
    cdef void measure(self) noexcept nogil


cdef inline Row* row_of(Lexicon lexicon, State* state) except NULL nogil:
    cdef Row* row = <Row*>atomic_load(<void**>&state.row, ACQUIRE)
    return row if row else lexicon.grow(state)


cdef inline State* target_of(const Row* row, uint8_t byte) noexcept nogil:
    return (<State**>row.targets)[row.choice[byte]]


cdef inline bint count_down(const State* source, const State* target, int* least, int* most) noexcept nogil:
    # Charges the move to the length bounds, and tells whether the target can still end within them.
    cdef int i
    if not least[0] and most[0] == UNBOUNDED:
        return True
    if target.phase == DONE:
        return not least[0]
    if source.phase == CHAR:
        least[0] -= least[0] > 0
        most[0] -= most[0] != UNBOUNDED
    for i in range(target.option_count):
        if fits(target.options[i], least[0], most[0]):
            return True
    return False
