cimport cython
from libc.stdint cimport uint64_t, uint8_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.lexer.runs cimport Run
from oc_backend.grammar.expressions cimport Expressions
from oc_backend.grammar.facts cimport Facts
from oc_backend.grammar.lengths cimport fits
from oc_backend.grammar.terminals cimport Pattern
from oc_backend.support.arena cimport Arena
from oc_backend.support.bytesets cimport ByteSet
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport Interner, length_of, sequence_of
from oc_backend.support.locks cimport ACQUIRE, atomic_load

cdef enum:  # the phases of an encoding
    BEFORE_QUOTE  # before the opening quote
    AT_CHAR  # between two code points
    IN_SEQUENCE  # inside a UTF-8 sequence
    AFTER_BACKSLASH  # after a backslash
    IN_HEX  # after \u
    IN_PAIR  # between the halves of a surrogate pair
    AFTER_QUOTE  # after the closing quote


cdef struct Notes:
    # What one build of a table has learned of a state. `Tables.building` guards it.
    size_t build
    uint8_t taken  # any so many ASCII letters keep it alive
    uint8_t refused  # some run of so many does not; 0 if none is known
    int slack  # after those taken, it can end within so many code points


cdef struct PatternState:
    # The first three are NULL until made, and are published atomically.
    Transitions* transitions
    void* usual_table  # at the trie's root, with no bounds
    PatternState* clamped  # see `Lexicon.clamp`
    Facts** options  # what may be left once the code point being read is whole
    int option_count
    int number
    Notes notes
    uint8_t phase
    uint8_t encoding
    uint8_t accepting
    int derivative_steps  # what its transitions took to derive; it is published with them


cdef struct Transitions:
    ByteSet bytes_  # those that have a target
    uint64_t loops  # the byte classes (trie.byte_class) whose every code point leads back to the state
    float loop_bits  # the logarithm of how many ASCII bytes do
    Run run
    uint8_t all_letters  # the kinds of which it takes every letter, and wide ones all to...
    PatternState* after_wide  # ...this state
    uint8_t some_letters  # the kinds of which it may take any
    uint8_t choice[256]  # for each byte, an index into `targets`
    PatternState* targets[1]  # as many as `choice` names; the first is NULL


cdef struct LoadedPattern:
    PatternState* state  # NULL if it has no text but the empty one
    int least
    int most
    int work  # what loading it counts toward `compile_work`
    bint nullable
    ByteSet alphabet  # holds every byte of every text; empty for a JSON string


@cython.final
cdef class Lexicon:
    cdef mutex lock  # guards the next six
    cdef Expressions expressions
    cdef Interner keys  # of the states; see `StateKey`
    cdef vector[PatternState*] states
    cdef Arena arena  # owns the states and their transitions
    cdef vector[int] key
    cdef size_t key_bytes
    cdef size_t nbytes  # written under the lock, and read atomically
    # The GIL guards these.
    cdef dict loaded  # the number of each lexeme
    cdef vector[LoadedPattern] patterns
    cdef dict findings  # what certificates have learned about pairs of patterns
    cdef readonly object limits

    cdef int load(self, Pattern lexeme, LoadedPattern* pattern) except -1
    cdef Transitions* grow(self, PatternState* state) except NULL nogil
    cdef PatternState* state(self, int phase, int encoding, int need, const int* pieces, int length) except NULL nogil
    cdef PatternState* clamp(self, PatternState* state, int count) except NULL nogil
    cdef void measure(self) noexcept nogil


cdef inline Transitions* transitions_of(Lexicon lexicon, PatternState* state) except NULL nogil:
    cdef Transitions* onward = <Transitions*>atomic_load(<void**>&state.transitions, ACQUIRE)
    return onward if onward else lexicon.grow(state)


cdef inline PatternState* target_of(const Transitions* onward, uint8_t byte) noexcept nogil:
    return (<PatternState**>onward.targets)[onward.choice[byte]]


cdef inline bint count_down(
    const PatternState* source, const PatternState* target, int* least, int* most
) noexcept nogil:
    # Charges the move to the length bounds, and tells whether the target can still end within them.
    cdef int i
    if not least[0] and most[0] == UNBOUNDED:
        return True
    if target.phase == AFTER_QUOTE:
        return not least[0]
    if source.phase == AT_CHAR:
        least[0] -= least[0] > 0
        most[0] -= most[0] != UNBOUNDED
    for i in range(target.option_count):
        if fits(target.options[i], least[0], most[0]):
            return True
    return False


cdef inline int shortest_rest(const PatternState* state, int least) noexcept nogil:
    # The fewest code points, from `least` up, in which the state can end.
    cdef int best = UNBOUNDED if state.option_count else 0, i, length
    cdef const Facts* facts
    for i in range(state.option_count):
        facts = state.options[i]
        length = max(least, facts.shortest)
        if length <= facts.longest:
            while facts.lengths and not fits(facts, length, length):
                length += 1
            best = min(best, length)
    return best


cdef inline int node_of(Lexicon lexicon, const PatternState* state) noexcept nogil:
    # The expression of a state between code points, which ends its key. The caller holds the lock.
    return sequence_of(&lexicon.keys, state.number)[length_of(&lexicon.keys, state.number) - 1]
