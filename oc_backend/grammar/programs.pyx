"""Turns the flat programs that `grammar.expr` writes into the nodes of a store."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport (
    AFTER, AHEAD, AUTOMATON, BOTH, CHARS, EITHER, EMPTY, GREEDY, NEGATE, NOTHING, REPEAT, SEALED, SEQUENCE, START,
    STATE, STEPS, TEXT, Op, first_factor, member_count, member_of, op_of, other_factors, pop,
)
from oc_backend.grammar.facts cimport Facts, capped
from oc_backend.grammar.progressions cimport MOST_MODULI, Progression

from oc_backend.errors import LimitError

cdef enum:
    MANY_MEMBERS = 16  # A smaller union is left as it was written.
    DEEPEST_TRIE = 16
    END = 1  # the number of an automaton's end state; it starts in state 0
    DEAD = -1  # as a distance to the end


cdef struct Transition:
    int source
    int label  # a node
    int target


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
    cdef Op op = <Op>next_word(word)
    cdef int node = EMPTY, least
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
        node = store.gather(op, store.stack.size() - next_word(word))
        if op_of(store, node) == EITHER and member_count(store, node) >= MANY_MEMBERS:
            return as_trie(store, node, 0)
        return node
    if op == NEGATE:
        return store.negate(pop(store))
    if op == REPEAT:
        least = next_word(word)
        return store.repeat(pop(store), least, next_word(word))
    if op == AHEAD:
        return store.ahead(pop(store))
    if op == SEALED:
        return store.sealed(store.at(START, pop(store)))
    if op == GREEDY:
        return store.greedy(pop(store))
    if op == AUTOMATON:
        return load_automaton(store, word)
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


cdef int as_trie(Expressions store, int node, int depth) except -1:
    """`ab|ac|d` as `a(b|c)|d`, so that a derivative of a long list of words looks at few of them."""
    cdef vector[pair[int, int]] members  # as (first factor, the others)
    cdef size_t base = store.stack.size(), tails, at = 0
    cdef int member, head, i
    if op_of(store, node) != EITHER or depth == DEEPEST_TRIE:
        return node
    for i in range(member_count(store, node)):
        member = member_of(store, node, i)
        members.push_back(pair[int, int](first_factor(store, member), other_factors(store, member)))
    sort(members.begin(), members.end())
    while at < members.size():
        head, tails = members[at].first, store.stack.size()
        while at < members.size() and members[at].first == head:
            store.stack.push_back(members[at].second)
            at += 1
        if store.stack.size() == tails + 1:
            member = pop(store)
        else:
            member = as_trie(store, store.gather(EITHER, tails), depth + 1)
        store.stack.push_back(store.sequence(head, member))
    return store.gather(EITHER, base)


cdef int find_distances(Expressions store, vector[Transition]* transitions, vector[int]* distances) except -1:
    """Dijkstra's search for the shortest text from each state to the end.

    An opaque label counts as 0 or 1, by whether it may be empty; `lengths.settle` learns the rest.
    """
    cdef vector[vector[Transition]] entering = vector[vector[Transition]](distances.size())
    cdef priority_queue[pair[int, int]] nearest  # of (-distance, state), as the greatest comes first
    cdef Transition transition
    cdef Facts* label
    cdef int64_t distance, length
    cdef int state
    for transition in transitions[0]:
        entering[transition.target].push_back(transition)
    nearest.push(pair[int, int](0, END))
    while not nearest.empty():
        distance, state = -nearest.top().first, nearest.top().second
        nearest.pop()
        if distances[0][state] == DEAD:
            distances[0][state] = distance
            for transition in entering[state]:
                label = store.facts[transition.label]
                length = (not label.nullable) if label.opaque else label.shortest
                nearest.push(pair[int, int](-capped(distance + length), transition.source))
    return 0


cdef int load_automaton(Expressions store, const uint64_t** word) except -1:
    """Make a node for each state, and return the first.

    States name one another in cycles, before their nodes exist. They can, because they are made right after the
    AUTOMATON node that only they refer to: state i is always that node + 1 + i.
    """
    cdef size_t labels = store.stack.size() - next_word(word)
    cdef int count = next_word(word) // 3, state_count = END + 1, automaton, state, _
    cdef vector[Transition] transitions
    cdef vector[int] key = vector[int](1, AUTOMATON), distances
    cdef Transition transition
    cdef size_t at = 0
    for _ in range(count):
        transition.source = next_word(word)
        transition.label = store.stack[labels + next_word(word)]
        transition.target = next_word(word)
        state_count = max(state_count, transition.source + 1, transition.target + 1)
        if transition.label != NOTHING:
            transitions.push_back(transition)
    store.stack.resize(labels)
    distances.assign(state_count, DEAD)
    find_distances(store, &transitions, &distances)
    if distances[0] == DEAD:
        return NOTHING
    key.insert(key.end(), <int*>transitions.data(), <int*>(transitions.data() + transitions.size()))
    automaton = store.add(key.data(), key.size())
    for state in range(transitions.back().source + 1):  # Later states lead nowhere.
        key = [STATE, automaton, state, max(distances[state], 0)]
        while at < transitions.size() and transitions[at].source == state:
            transition = transitions[at]
            at += 1
            if distances[transition.target] != DEAD:
                key.push_back(transition.label)
                key.push_back(EMPTY if transition.target == END else automaton + 1 + transition.target)
        if store.add(key.data(), key.size()) != automaton + 1 + state:  # An earlier load ran out of memory halfway.
            raise MemoryError()
    return automaton + 1
