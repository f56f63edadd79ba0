"""Reads off an expression's syntax that it starts with a repeat, so that whole classes of tokens need no walking."""

from libcpp.algorithm cimport upper_bound

from oc_backend.core.tokens.trie cimport BROKEN, byte_class
from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport BOTH, CHARS, EITHER, LAST_CHAR, NEGATE, REPEAT, SEQUENCE, Facts
from oc_backend.support.storage cimport UNBOUNDED, length_of, sequence_of

cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t)

cdef enum:
    MOST_TERMS = 64


cdef void lead_range(int byte, int* first, int* last, int* base, int* need) noexcept nogil:
    """The code points whose UTF-8 starts with the byte, the one that zero bits would make, and the bytes to come."""
    need[0] = 1 if byte < 0xE0 else 2 if byte < 0xF0 else 3
    base[0] = (byte & (0x3F >> need[0])) << (6 * need[0])
    first[0] = max(base[0], 0x80 if need[0] == 1 else 0x800 if need[0] == 2 else 0x10000)
    last[0] = min(base[0] + (1 << (6 * need[0])) - 1, 0xD7FF if byte == 0xED else <int>LAST_CHAR)


cdef uint64_t classes_of(Expressions store, int node) noexcept nogil:
    """The byte classes whose every code point is, alone, a text of the node."""
    cdef const int* key = sequence_of(&store.nodes, node)
    cdef int length = length_of(&store.nodes, node), byte, first, last, base, need, at
    cdef uint64_t found = 0, missing = BROKEN
    if key[0] == REPEAT and key[2] <= 1:
        return classes_of(store, key[1])
    if key[0] == EITHER:
        for at in range(1, min(length, <int>MOST_TERMS)):
            found |= classes_of(store, key[at])
    if key[0] != CHARS:
        return found
    for byte in range(0xF5):
        if missing & byte_class(byte):
            continue
        first = last = byte
        if byte >= 0xC2:
            lead_range(byte, &first, &last, &base, &need)
        at = upper_bound(key + 1, key + length, first) - key
        at -= at % 2 == 1 and at > 1  # Now the end of the last range that starts no later.
        if (byte < 0x80 or byte >= 0xC2) and (at == 1 or key[at] < last):
            missing |= byte_class(byte)
    return ~missing


cdef uint64_t needed_classes(Expressions store, int node, int depth) noexcept nogil:
    """Classes of ASCII bytes that every text of a plain node holds one of each."""
    cdef const int* key = sequence_of(&store.nodes, node)
    cdef uint64_t found = 0, shared = ~<uint64_t>0
    cdef int i
    while key[0] == SEQUENCE:
        found |= needed_classes(store, key[1], depth)
        node = key[2]
        key = sequence_of(&store.nodes, node)
    if key[0] == CHARS and length_of(&store.nodes, node) == 3 and key[1] == key[2] and key[1] < 0x80:
        return found | byte_class(key[1])
    if key[0] != EITHER or not depth:
        return found
    for i in range(1, length_of(&store.nodes, node)):
        shared &= needed_classes(store, key[i], depth - 1) if shared else 0
    return found | shared


cdef Run negated(Expressions store, int node) noexcept nogil:
    """A run whose every text is a text of the node: it is too short for what is negated, or lacks what that needs."""
    cdef const int* key = sequence_of(&store.nodes, node)
    cdef Run run = Run(~<uint64_t>BROKEN, UNBOUNDED, False, False, 0), part
    cdef uint64_t needed
    cdef int i
    if key[0] == BOTH:
        for i in range(1, length_of(&store.nodes, node)):
            part = negated(store, key[i])
            run.classes, run.length = run.classes & part.classes, min(run.length, part.length)
    elif key[0] != NEGATE or store.facts[key[1]].opaque:
        run.classes = run.length = 0
    else:
        needed = needed_classes(store, key[1], 2) & ~(byte_class(c"z") | byte_class(c"a") | byte_class(c" "))
        if needed:
            run.classes &= ~(byte_class(c">") if needed & byte_class(c">") else needed & -needed)
        else:
            run.length = max(store.facts[key[1]].shortest - 1, 0)
    return run


cdef Run leading(Expressions store, int node) noexcept nogil:
    cdef const int* key = sequence_of(&store.nodes, node)
    cdef Run best = Run(0, 0, False, False, 0), run
    cdef int i, terms
    cdef bint one_set
    if store.facts[node].opaque:
        return negated(store, node)
    if key[0] == REPEAT:
        one_set = sequence_of(&store.nodes, key[1])[0] == CHARS
        return Run(classes_of(store, key[1]), key[3], one_set, one_set, 0)
    if key[0] == CHARS:
        return Run(classes_of(store, node), 1, True, True, 0)
    terms = 1 if key[0] == SEQUENCE else length_of(&store.nodes, node) - 1 if key[0] == EITHER else 0
    for i in range(1, min(terms, <int>MOST_TERMS) + 1):
        run = leading(store, key[i])
        if min(run.length, 16) * count_bits(run.classes) > min(best.length, 16) * count_bits(best.classes):
            best = Run(run.classes, run.length, False, False, 0)
    return best


cdef int find_run(Expressions store, int node, Run* run) except -1 nogil:
    cdef const int* key = sequence_of(&store.nodes, node)
    cdef const Facts* tail
    cdef int i, code
    run[0] = leading(store, node)
    if key[0] != SEQUENCE or not run.classes & byte_class(c"z") or not leading(store, key[1]).closed:
        return 0
    tail = derive(store, key[2])
    for i in range(tail.move_count):
        for code in range(min(tail.moves[i].first, 0x80), min(tail.moves[i].last, 0x80) + 1):
            if code == 0x80 or run.classes & byte_class(code):
                return 0
    run.closed, run.tail = True, tail.shortest
    return 0
