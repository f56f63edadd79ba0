"""Reads off an expression's syntax that it starts with a repeat, so that whole classes of tokens need no walking."""

from libc.stdint cimport int64_t

from oc_backend.core.tokens.trie cimport BROKEN, byte_class
from oc_backend.core.tokens.utf8 cimport FIRST_LEAD, LAST_ASCII, LAST_LEAD, Lead, read_lead
from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport (
    BOTH, CHARS, EITHER, NEGATE, REPEAT, SEQUENCE, CharRange, body_of, first_factor, head_of, least_of, member_count,
    member_of, most_of, op_of, other_factors, range_count, range_of, tail_of,
)
from oc_backend.grammar.facts cimport Facts, capped
from oc_backend.support.integers cimport UNBOUNDED, count_bits, lowest_bit

cdef enum:
    MOST_MEMBERS = 63  # of a union, that are looked at
    TELLING_LENGTH = 16  # Few tokens are longer, so a longer run is worth no more.
    LEAST_ROOM = 2  # One of fewer than 2 ** 2 characters, such as a letter of a word, is no run to speak of.
    NEED_DEPTH = 2  # unions within unions that `needed_classes` looks into

cdef uint64_t COMMON = byte_class(c"a") | byte_class(c"z") | byte_class(c" ")


cdef uint64_t classes_of_chars(Expressions store, int node) noexcept nogil:
    """The byte classes whose every code point is in a set."""
    cdef int count = range_count(store, node), at = 0, byte
    cdef uint64_t missing = BROKEN
    cdef Lead lead
    for byte in range(LAST_LEAD + 1):  # Code points rise with their first byte.
        if LAST_ASCII < byte < FIRST_LEAD or missing & byte_class(byte):
            continue
        lead = read_lead(byte) if byte >= FIRST_LEAD else Lead(first=byte, last=byte, base=0, need=0)
        while at < count and range_of(store, node, at).last < lead.last:
            at += 1
        if at == count or range_of(store, node, at).first > lead.first:
            missing |= byte_class(byte)
    return ~missing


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
    cdef Run run = open_run(~<uint64_t>BROKEN, UNBOUNDED, 0), part
    cdef uint64_t needed
    cdef int i
    if op_of(store, node) == BOTH:
        for i in range(member_count(store, node)):
            part = negated(store, member_of(store, node, i))
            run.classes, run.length = run.classes & part.classes, min(run.length, part.length)
        return run
    if op_of(store, node) != NEGATE or store.facts[body_of(store, node)].opaque:
        return open_run(0, 0, 0)
    needed = needed_classes(store, body_of(store, node), NEED_DEPTH) & ~COMMON
    if needed & byte_class(c">"):  # Most markers end with it, so most free texts share one slice.
        run.classes &= ~byte_class(c">")
    elif needed:
        run.classes &= ~(<uint64_t>1 << lowest_bit(needed))
    else:
        run.length = max(store.facts[body_of(store, node)].shortest - 1, 0)
    return run


cdef inline int worth(Run run) noexcept nogil:
    return min(run.length, <int>TELLING_LENGTH) * count_bits(run.classes)


cdef Run leading(Expressions store, int node) noexcept nogil:
    cdef Run best = open_run(0, 0, 0), run
    cdef int op = op_of(store, node), i
    if store.facts[node].opaque:
        return negated(store, node)
    if op == CHARS and store.facts[node].room < LEAST_ROOM:
        return best
    if op == REPEAT or op == CHARS:
        run = open_run(0, most_of(store, node) if op == REPEAT else 1, to_end=store.facts[node].shortest)
        node = body_of(store, node) if op == REPEAT else node
        run.classes = classes_of(store, node)
        run.closed = run.alone = op_of(store, node) == CHARS
        return run
    if op == SEQUENCE:
        return leading_in_sequence(store, node)
    for i in range(min(member_count(store, node), <int>MOST_MEMBERS) if op == EITHER else 0):
        run = leading(store, member_of(store, node, i))
        if worth(run) > worth(best):
            best = open_run(run.classes, run.length, run.to_end)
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
        return open_run(0, 0, 0)
    return open_run(run.classes, run.length, capped(<int64_t>run.to_end + store.facts[rest].shortest))


cdef int may_start_within(const Facts* facts, uint64_t classes) noexcept nogil:
    """Whether a derived node can start with a code point of these classes, or with one beyond ASCII."""
    cdef int i, code
    for i in range(facts.move_count):
        if facts.moves[i].last > LAST_ASCII:
            return True
        for code in range(facts.moves[i].first, facts.moves[i].last + 1):
            if classes & byte_class(code):
                return True
    return False


cdef int find_run(Expressions store, int node, Run* run) except -1 nogil:
    cdef const Facts* tail
    cdef Run head
    run[0] = leading(store, node)
    if op_of(store, node) != SEQUENCE or not run.classes & byte_class(c"z"):
        return 0
    head = leading(store, head_of(store, node))
    if head.closed and head.classes == run.classes:
        tail = derive(store, tail_of(store, node))
        if not may_start_within(tail, run.classes):
            run.closed, run.tail = True, tail.shortest
    return 0
