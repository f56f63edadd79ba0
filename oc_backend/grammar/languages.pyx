"""Questions that front ends ask about an expression's language. They share one store, which is renewed when full."""

cimport cython
from libc.math cimport log2
from libcpp.vector cimport vector

from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport NOTHING, Expressions, Facts, Move
from oc_backend.grammar.lengths cimport explore, fits, settle
from oc_backend.support.storage cimport UNBOUNDED

from heapq import heappop, heappush

from oc_backend.errors import LimitError

cdef size_t STORE_BYTES = 32 << 20


@cython.final
cdef class Store:
    """The GIL guards it: no question runs Python code while it changes the expressions."""

    cdef Expressions expressions
    cdef dict loaded
    cdef dict settled
    cdef size_t key_bytes

    def __cinit__(self):
        self.expressions = Expressions()
        self.loaded = {}
        self.settled = {}

    cdef int load(self, bytes expression) except -1:
        node = self.loaded.get(expression)
        if node is None:
            node = self.loaded[expression] = self.expressions.load(expression)
            self.key_bytes += len(expression) + 100
        return node

    cdef tuple find(self, bytes expression, int least, int most, object limits):
        cdef int node = self.load(expression), work
        key = (node, least, most, limits.automaton_states)
        found = self.settled.get(key)
        if found is None:
            node = settle(self.expressions, node, &least, &most, &work, limits)
            found = self.settled[key] = (node, least, most, work)
            self.key_bytes += 300
        return found


cdef Store current = Store()


cdef Store shared():
    global current
    if current.expressions.nbytes() + current.key_bytes > STORE_BYTES:
        current = Store()
    return current


def is_empty(bytes expression not None, limits, int least=0, int most=UNBOUNDED):
    """Whether no text of `least` to `most` code points matches."""
    return shared().find(expression, least, most, limits)[0] == NOTHING


def cost(bytes expression not None, limits, int least=0, int most=UNBOUNDED):
    """What deciding `is_empty` counts toward `compile_work`."""
    return shared().find(expression, least, most, limits)[3]


def matches(bytes expression not None, str text not None, limits):
    cdef Store store = shared()
    cdef int node = store.load(expression), low, high, middle
    cdef size_t before = store.expressions.nbytes(), most = limits.table_bytes
    cdef Py_UCS4 code
    cdef Facts* facts
    for code in text:
        facts = derive(store.expressions, node)
        low, high = 0, facts.move_count
        while low < high:
            middle = (low + high) // 2
            if facts.moves[middle].last < <int>code:
                low = middle + 1
            else:
                high = middle
        if low == facts.move_count or facts.moves[low].first > <int>code:
            return False
        node = facts.moves[low].target
        if store.expressions.nbytes() - before > max(most, 8 * STORE_BYTES):
            raise limits.exceeded("table_bytes", hint="Simplify the pattern")
    return store.expressions.facts[node].nullable != 0


def is_endless(bytes expression not None, limits):
    """Whether every prefix of a matching text is known to have endlessly many ways to go on."""
    cdef Store store = shared()
    cdef vector[int] nodes
    cdef int node
    try:
        explore(store.expressions, store.find(expression, 0, UNBOUNDED, limits)[0], True, &nodes, limits)
    except LimitError:
        return False
    for node in nodes:
        if store.expressions.facts[node].live and store.expressions.facts[node].longest != UNBOUNDED:
            return False
    return True


def is_inexhaustible(bytes expression not None, limits, int least=0, int most=UNBOUNDED):
    """Whether it is known that at least 2 ** 32 texts of `least` to `most` code points match."""
    cdef Store store = shared()
    cdef int node, i
    cdef double bits = 0
    cdef Facts* facts
    cdef Facts* target
    cdef Move move, best
    node, least, most, _ = store.find(expression, least, most, limits)
    facts = store.expressions.facts[node]
    if node == NOTHING or (most == UNBOUNDED and facts.longest == UNBOUNDED):
        return node != NOTHING
    for _step in range(64):  # Follow the widest move that can still end in time.
        facts = derive(store.expressions, node)
        least, most, best = max(least - 1, 0), most - (most != UNBOUNDED), Move(0, -1, NOTHING)
        for i in range(facts.move_count):
            move = facts.moves[i]
            target = store.expressions.facts[move.target]
            if move.last - move.first > best.last - best.first and target.live and fits(target, least, most):
                best = move
        if best.target == NOTHING:
            return False
        node = best.target
        bits += log2(best.last - best.first + 1)
        if bits >= 32:
            return True
    return False


def examples(bytes expression not None, Py_ssize_t count, limits, int least=0, int most=UNBOUNDED):
    """Up to `count` matching texts of `least` to `most` code points, and all of them if there are fewer."""
    cdef Store store = shared()
    cdef int node, length, code, last, i
    cdef Py_ssize_t work = 0, most_work = limits.compile_work
    cdef Facts* facts
    cdef Facts* target
    cdef Move move
    node, least, most, _ = store.find(expression, least, most, limits)
    found = []
    # Prefixes by their shortest completion, longer ones first. Each stands for a range of last characters.
    prefixes = [] if node == NOTHING else [(0, 0, 0, node, 0, 0, None)]
    while prefixes and len(found) < count:
        rank, depth, _, node, code, last, path = heappop(prefixes)
        length = -depth
        work += 1
        if work > most_work:
            raise limits.exceeded("compile_work", hint="Ask for fewer or shorter distinct strings")
        if code < last:
            heappush(prefixes, (rank, depth, (work, -1), node, code + 1, last, path))
        if length:
            path = (chr(code), path)
        facts = derive(store.expressions, node)
        if facts.nullable and length >= least:
            found.append(spelled(path))
        for i in range(facts.move_count if length < most else 0):
            move = facts.moves[i]
            target = store.expressions.facts[move.target]
            if target.live and fits(target, least - length - 1, most if most == UNBOUNDED else most - length - 1):
                rank = max(least, length + 1 + <long>target.shortest)
                heappush(prefixes, (rank, depth - 1, (work, i), move.target, move.first, move.last, path))
    return found


cdef str spelled(tuple path):
    chars = []
    while path is not None:
        code, path = path
        chars.append(code)
    return "".join(reversed(chars))
