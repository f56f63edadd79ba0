"""Reads off an expression's syntax that it starts with a repeat, so that whole classes of tokens need no walking."""

from libc.stdint cimport int64_t

from oc_backend.core.tokens.letters cimport WIDE
from oc_backend.core.tokens.trie cimport BROKEN, byte_class, classes_of_kinds
from oc_backend.core.tokens.utf8 cimport FIRST_LEAD, LAST_ASCII, LAST_LEAD, read_lead
from oc_backend.grammar.expressions cimport (
    BOTH, CHARS, EITHER, FIRST_SURROGATE, LAST_CHAR, LAST_SURROGATE, NEGATE, REPEAT, SEQUENCE, CharRange, body_of,
    first_factor, head_of, least_of, member_count, member_of, most_of, op_of, other_factors, range_count, range_of,
    tail_of,
)
from oc_backend.grammar.facts cimport capped
from oc_backend.support.integers cimport UNBOUNDED, count_bits, lowest_bit

cdef enum:
    MOST_MEMBERS = 63  # of a union, that are looked at
    TELLING_LENGTH = 16  # Few tokens are longer, so a longer run is worth no more.
    LEAST_ROOM = 2  # One of fewer than 2 ** 2 characters, such as a letter of a word, is no run to speak of.
    MOST_RANGES = 24  # of a set, that are looked at
    ASCII_BITS = 7
    NEED_DEPTH = 2  # unions within unions that `needed_classes` looks into

cdef uint64_t COMMON = byte_class(c"a") | byte_class(c"z") | byte_class(c" ")
# The classes of the ASCII bytes from one on, for each power of two of them.
cdef uint64_t[ASCII_BITS + 1][LAST_ASCII + 1] SPANS


cdef int list_spans() except -1:
    for power in range(ASCII_BITS + 1):
        for first in range(LAST_ASCII + 2 - (1 << power)):
            SPANS[power][first] = (
                SPANS[power - 1][first] | SPANS[power - 1][first + (1 << power - 1)] if power else byte_class(first)
            )
    return 0


list_spans()


cdef uint64_t classes_between(int first, int last) noexcept nogil:
    """The byte classes of the code points in a range."""
    cdef int last_ascii = min(last, <int>LAST_ASCII), power = 0, byte
    cdef uint64_t found = 0
    if first <= last_ascii:
        while first + (2 << power) <= last_ascii + 1:
            power += 1
        found = SPANS[power][first] | SPANS[power][last_ascii + 1 - (1 << power)]
    if first <= LAST_ASCII + 1 and last == LAST_CHAR:
        return found | classes_of_kinds(WIDE)
    if first > last or last <= LAST_ASCII or (first >= FIRST_SURROGATE and last <= LAST_SURROGATE):
        return found
    for byte in range(FIRST_LEAD, LAST_LEAD + 1):
        if first <= read_lead(byte).last and read_lead(byte).first <= last:
            found |= byte_class(byte)
    return found


cdef uint64_t classes_of_chars(Expressions store, int node) noexcept nogil:
    """The byte classes whose every code point is in a set."""
    cdef int count = range_count(store, node), after = 0, i
    cdef uint64_t missing = BROKEN
    for i in range(min(count, <int>MOST_RANGES)):
        missing |= classes_between(after, range_of(store, node, i).first - 1)
        after = range_of(store, node, i).last + 1
    return ~(missing | classes_between(after, LAST_CHAR))


cdef uint64_t classes_of(Expressions store, int node) noexcept nogil:
    """The byte classes whose every code point is, alone, a text of the node."""
    cdef int op = op_of(store, node), i
    cdef uint64_t found = 0
    if op == CHARS:
        return classes_of_chars(store, node)
    if op == REPEAT and least_of(store, node) <= 1:
        return classes_of(store, body_of(store, node))
    if op == EITHER:
        for i in range(min(member_count(store, node), <int>MOST_MEMBERS)):
            found |= classes_of(store, member_of(store, node, i))
    return found


cdef uint64_t needed_classes(Expressions store, int node, int depth) noexcept nogil:
    """Classes of ASCII bytes that every text of a plain node holds one of each."""
    cdef uint64_t found = 0, shared = ~<uint64_t>0
    cdef CharRange chars
    cdef int i
    while op_of(store, node) == SEQUENCE:
        found |= needed_classes(store, head_of(store, node), depth)
        node = tail_of(store, node)
    if op_of(store, node) == CHARS and range_count(store, node) == 1:
        chars = range_of(store, node, 0)
        return found | byte_class(chars.first) if chars.first == chars.last <= LAST_ASCII else found
    if op_of(store, node) != EITHER or not depth:
        return found
    for i in range(member_count(store, node)):
        if shared:
            shared &= needed_classes(store, member_of(store, node, i), depth - 1)
    return found | shared


cdef Run negated(Expressions store, int node) noexcept nogil:
    """A run whose every text is a text of the node: it is too short for what is negated, or lacks what that needs."""
    cdef Run run = Run(~<uint64_t>BROKEN, UNBOUNDED, 0), part
    cdef uint64_t needed
    cdef int i
    if op_of(store, node) == BOTH:
        for i in range(member_count(store, node)):
            part = negated(store, member_of(store, node, i))
            run.classes, run.length = run.classes & part.classes, min(run.length, part.length)
        return run
    if op_of(store, node) != NEGATE or store.facts[body_of(store, node)].opaque:
        return Run(0, 0, 0)
    needed = needed_classes(store, body_of(store, node), NEED_DEPTH) & ~COMMON
    if needed:
        run.classes &= ~(<uint64_t>1 << lowest_bit(needed))
    else:
        run.length = max(store.facts[body_of(store, node)].shortest - 1, 0)
    return run


cdef inline int worth(Run run) noexcept nogil:
    return min(run.length, <int>TELLING_LENGTH) * count_bits(run.classes)


cdef Run leading(Expressions store, int node) noexcept nogil:
    cdef Run best = Run(0, 0, 0), run
    cdef int op = op_of(store, node), i
    if store.facts[node].opaque:
        return negated(store, node)
    if op == CHARS and store.facts[node].room < LEAST_ROOM:
        return best
    if op == REPEAT or op == CHARS:
        run = Run(0, most_of(store, node) if op == REPEAT else 1, to_end=store.facts[node].shortest)
        node = body_of(store, node) if op == REPEAT else node
        run.classes = classes_of(store, node)
        return run
    if op == SEQUENCE:
        return leading_in_sequence(store, node)
    if op != EITHER or (store.facts[node].longest != UNBOUNDED and not store.facts[node].counted):
        return best  # A list of words has no run to speak of.
    for i in range(min(member_count(store, node), <int>MOST_MEMBERS)):
        run = leading(store, member_of(store, node, i))
        if worth(run) > worth(best):
            best = run
    return best


cdef Run leading_in_sequence(Expressions store, int node) noexcept nogil:
    """The first factor's run; or a run of letters just after it, if it may be empty as white space before a word is."""
    cdef Run run = leading(store, head_of(store, node)), later
    cdef int rest = tail_of(store, node)
    if store.facts[head_of(store, node)].nullable and not run.classes & byte_class(c"z"):
        later = leading(store, first_factor(store, rest))
        if later.classes & byte_class(c"z") and worth(later) > worth(run):
            run, rest = later, other_factors(store, rest)
    if not worth(run):
        return Run(0, 0, 0)
    return Run(run.classes, run.length, capped(<int64_t>run.to_end + store.facts[rest].shortest))
