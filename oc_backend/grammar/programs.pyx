"""Turns the flat programs that `grammar.expr` writes into the nodes of a store."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport (
    AFTER, AHEAD, BOTH, CHARS, EITHER, EMPTY, NEGATE, REPEAT, SEQUENCE, START, STEPS, TEXT, pop,
)
from oc_backend.grammar.progressions cimport MOST_MODULI, Progression

from oc_backend.errors import LimitError


cdef int load_program(Expressions store, bytes program) except -1:
    """The node for a program, at the start of a text."""
    cdef vector[uint64_t] words = vector[uint64_t](len(program) // sizeof(uint64_t))
    cdef const uint64_t* word = words.data()
    cdef int node
    memcpy(words.data(), <const char*>program, words.size() * sizeof(uint64_t))
    store.stack.clear()
    while word < words.data() + words.size():
        node = load_operator(store, &word)
        store.stack.push_back(node)
    return store.at(START, pop(store))


cdef inline uint64_t next_word(const uint64_t** word) noexcept:
    cdef uint64_t value = word[0][0]
    word[0] += 1
    return value


cdef int load_operator(Expressions store, const uint64_t** word) except -1:
    """The node for the operator at `word`, which moves past it. The operator's operands are popped from the stack."""
    cdef int op = next_word(word), node = EMPTY, least
    cdef uint64_t count, _
    cdef int[2] key
    if op == CHARS:
        count = next_word(word)
        word[0] += count
        return store.chars(word[0] - count, count)
    if op == TEXT:
        return load_text(store, word)
    if op == SEQUENCE:
        for _ in range(next_word(word)):
            node = store.sequence(pop(store), node)
        return node
    if op == EITHER or op == BOTH:
        return store.gather(op, store.stack.size() - next_word(word))
    if op == NEGATE:
        return store.negate(pop(store))
    if op == REPEAT:
        least = next_word(word)
        return store.repeat(pop(store), least, next_word(word))
    if op == AHEAD:
        return store.ahead(pop(store))
    if op == AFTER:
        key[:] = [AFTER, <int>next_word(word)]
        return store.add(key, 2)
    return load_steps(store, word)


cdef int load_text(Expressions store, const uint64_t** word) except -1:
    cdef int length = next_word(word), node = EMPTY, i
    cdef uint64_t[2] only
    for i in reversed(range(length)):
        only[0] = only[1] = word[0][i]
        node = store.sequence(store.chars(only, 2), node)
    word[0] += length
    return node


cdef int load_steps(Expressions store, const uint64_t** word) except -1:
    cdef Progression rest
    cdef uint64_t moduli, i
    memset(&rest, 0, sizeof(rest))
    rest.op = STEPS
    rest.digits = next_word(word)
    rest.scale = next_word(word)
    rest.first = next_word(word)
    rest.last = next_word(word)
    rest.step = next_word(word)
    moduli = next_word(word)
    if moduli > MOST_MODULI:
        raise LimitError(f"a number must avoid the multiples of more than {<int>MOST_MODULI} others")
    for i in range(moduli):
        rest.moduli[i] = next_word(word)
    return store.progression(&rest)
