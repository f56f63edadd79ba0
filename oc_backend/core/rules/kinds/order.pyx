"""`greaterThan`, `atLeast`, `lessThan` and `atMost`: a value lies above or below earlier ones of its object.

The value's terminal is a pattern with all its other keywords. A byte is allowed if a search of that pattern finds a way
on to a text in the range. `Program.lock` guards the range and the verdicts, which are kept until other sources come.
"""

cimport cython
from libc.stdint cimport uint32_t, uint64_t, uint8_t
from libc.string cimport memcmp
from libcpp.string cimport string
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport Lexicon, PatternState, Transitions, target_of, transitions_of
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.core.rules.bounds cimport (
    ABOVE, BELOW, Prefix, Range, add_source, clear_range, extend, is_in_range, may_get_in_range, read_prefix,
)
from oc_backend.core.rules.facts cimport FactSet, forget, holds, learn
from oc_backend.core.rules.listing cimport Listing, add_entries
from oc_backend.core.rules.memory cimport BETWEEN, Capture, Memory
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.hashing cimport hash_string
from oc_backend.core.tokens.trie cimport Node, byte_class, labels_of, starts_with_any
from oc_backend.support.integers cimport mix

# The order in which the search tries bytes: those that change a number most come first.
cdef const uint8_t* TRIED = b'"-e9876543210.+EZT:'
cdef uint64_t DIGITS = byte_class(c"0")

cdef enum:
    TRIED_COUNT = 19
    MOST_VERDICTS = 1 << 16


cdef struct Source:
    uint64_t key  # its hash
    int side
    bint is_strict


cdef struct Place:
    PatternState* state  # NULL if the pattern does not take the text
    Prefix prefix


@cython.final
cdef class Order(Rule):
    reason = "it could only be out of order with an earlier property"

    cdef Lexicon lexicon
    cdef vector[Source] sources
    cdef string known  # the texts of the sources that the rest is about, each with a comma after it
    cdef Range within
    cdef FactSet granted  # the questions of `is_open` that it has answered with yes...
    cdef FactSet denied  # ...and with no

    def __cinit__(self, check, Network network, Memory given, bound):
        self.lexicon = network.tables.lexicon
        for limit in check.limits:
            self.sources.push_back(Source(hash_string(limit.source), BELOW if limit.rises else ABOVE, limit.is_strict))

    cdef int allows_byte(self, Memory memory, Thread* thread, uint8_t byte) except -1 nogil:
        cdef Place place
        read_sources(self, memory)
        place = Place(thread.state, prefix_of(self, memory, memory.cursor.phase != BETWEEN))
        extend(&self.within, &place.prefix, byte)
        return is_open(self, &place, 0)

    cdef int allows_end(self, Memory memory) except -1 nogil:
        cdef Prefix prefix
        read_sources(self, memory)
        prefix = prefix_of(self, memory, True)
        return is_in_range(&self.within, &prefix)

    cdef const Listing* list_tokens(
        self, Memory memory, const Terminal* terminal, const Thread* thread, bint has_begun, const Node* node,
        Listing* found,
    ) except NULL nogil:
        cdef Place place
        read_sources(self, memory)
        place = Place(thread.state, prefix_of(self, memory, has_begun))
        add_below(self, terminal, &place, node, found)
        return found


cdef bint knows_sources(Order self, Memory memory) noexcept nogil:
    cdef const Capture* capture
    cdef size_t at = 0, length, i
    for i in range(self.sources.size()):
        capture = memory.captured(self.sources[i].key)
        length = capture.written_end - capture.begin if capture else 0
        if not capture or at + length >= self.known.size() or self.known[at + length] != c",":
            return False
        if memcmp(self.known.data() + at, &memory.spellings[capture.begin], length):
            return False
        at += length + 1
    return self.granted.log.size() + self.denied.log.size() < MOST_VERDICTS


cdef int read_sources(Order self, Memory memory) except -1 nogil:
    cdef const Capture* capture
    cdef Source source
    cdef int length
    if knows_sources(self, memory):
        return 0
    self.known.clear()
    clear_range(&self.within)
    forget(&self.granted, 0)
    forget(&self.denied, 0)
    for source in self.sources:
        capture = memory.captured(source.key)
        assert capture != NULL  # The frame lets no target come without its source.
        length = capture.written_end - capture.begin
        add_source(&self.within, &memory.spellings[capture.begin], length, source.side, source.is_strict)
        self.known.append(<const char*>&memory.spellings[capture.begin], length).push_back(c",")
    return 0


cdef Prefix prefix_of(Order self, Memory memory, bint has_begun) noexcept nogil:
    """The value as far as it has been written."""
    cdef int end = memory.text.size() if memory.cursor.phase != BETWEEN else memory.cursor.value_end
    cdef int begin = memory.cursor.value_begin if has_begun else end
    return read_prefix(&self.within, memory.text.data() + begin, end - begin)


cdef inline Place after_byte(Order self, const Transitions* onward, const Place* place, uint8_t byte) noexcept nogil:
    cdef Place after = Place(target_of(onward, byte), place.prefix)
    if after.state:
        extend(&self.within, &after.prefix, byte)
    return after


cdef inline bint may_end(Order self, const Place* place) noexcept nogil:
    return place.state.accepting and is_in_range(&self.within, &place.prefix)


cdef inline int longest_rest(const PatternState* state) noexcept nogil:
    return state.options[0].longest if state.option_count else 0


cdef int is_open(Order self, const Place* place, int digits) except -1 nogil:
    """Whether the text can be finished in range, from here and from after any run of up to so many more digits."""
    cdef const uint32_t* words = <const uint32_t*>&place.prefix
    cdef uint64_t question = mix(digits, <uint64_t>place.state)
    cdef const Transitions* onward
    cdef bint answer
    cdef Place after
    cdef size_t i
    if not place.state:
        return False
    if not digits and may_end(self, place):
        return True
    if not may_get_in_range(&self.within, &place.prefix, longest_rest(place.state)):
        return False
    for i in range(sizeof(Prefix) // sizeof(uint32_t)):
        question = mix(question, words[i])
    if holds(&self.granted, question) or holds(&self.denied, question):
        return holds(&self.granted, question)
    onward = transitions_of(self.lexicon, <PatternState*>place.state)
    answer = digits > 0  # It takes all ten digits to say yes, and any one byte if there are none to try.
    for i in range(10 if digits else TRIED_COUNT):
        after = after_byte(self, onward, place, c"0" + i if digits else TRIED[i])
        if is_open(self, &after, max(digits - 1, 0)) != answer:
            answer = not answer
            break
    learn(&self.granted if answer else &self.denied, question)
    return answer


cdef int add_below(
    Order self, const Terminal* terminal, const Place* place, const Node* node, Listing* found
) except -1 nogil:
    cdef const Transitions* onward = transitions_of(self.lexicon, <PatternState*>place.state)
    cdef const Node* child
    cdef Place after
    cdef int i
    if may_end(self, place) and starts_with_any(node, &terminal.follow):
        found.ends.push_back(node)
    for i in range(node.count):
        if not target_of(onward, labels_of(node)[i]):
            continue
        after, child = after_byte(self, onward, place, labels_of(node)[i]), node.children + i
        if child.classes == DIGITS and is_open(self, &after, child.height):
            add_entries(found, child, child.total)
        elif is_open(self, &after, 0):
            add_entries(found, child, child.own)
            if child.count:
                add_below(self, terminal, &after, child, found)
    return 0
