"""Questions that front ends ask about an expression's language. They share one store, which is renewed when full."""

cimport cython
from libc.math cimport log2
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from oc_backend.grammar.counts cimport clamp_counts
from oc_backend.grammar.derivatives cimport derive, heeds_what_follows
from oc_backend.grammar.expressions cimport NOTHING, Expressions
from oc_backend.grammar.facts cimport Facts, Move
from oc_backend.grammar.lengths cimport explore, fits, settle
from oc_backend.grammar.programs cimport load_program
from oc_backend.support.integers cimport UNBOUNDED

from heapq import heappop, heappush

from oc_backend.errors import LimitError

cdef enum:
    STORE_BYTES = 32 << 20
    LOADED_ENTRY_BYTES = 100  # what Python takes for an entry of each dict, roughly
    SETTLED_ENTRY_BYTES = 300
    INEXHAUSTIBLE_BITS = 32
    LONGEST_SAMPLE = 64  # code points that `is_inexhaustible` follows
    LARGE_COUNT = 32
    # What `longest_matches` may spend: steps of an attempt, for each unit of `compile_work` and for each code point.
    STEPS_PER_WORK = 50
    STEPS_PER_CHAR = 8
    MOST_NODES = 2_000_000


cdef struct Language:
    # An expression under length bounds, as `lengths.settle` leaves it.
    int node  # NOTHING if it has no text
    int least
    int most
    int work


@cython.final
cdef class Store:
    """The GIL guards it: no question runs Python code while it changes the expressions."""

    cdef Expressions expressions
    cdef dict loaded  # each program's node
    cdef dict settled  # for each node, bounds and limit on states, an index into `languages`
    cdef vector[Language] languages
    cdef size_t key_bytes

    def __cinit__(self):
        self.expressions = Expressions()
        self.loaded = {}
        self.settled = {}

    cdef int load(self, bytes expression) except -1:
        node = self.loaded.get(expression)
        if node is None:
            node = self.loaded[expression] = load_program(self.expressions, expression)
            self.key_bytes += len(expression) + LOADED_ENTRY_BYTES
        return node

    cdef Language language(self, bytes expression, int least, int most, object limits):
        cdef Language found = Language(self.load(expression), least, most, 0)
        key = (found.node, least, most, limits.automaton_states)
        index = self.settled.get(key)
        if index is not None:
            return self.languages[index]
        found.node = settle(self.expressions, found.node, &found.least, &found.most, &found.work, limits)
        self.languages.push_back(found)
        self.settled[key] = self.languages.size() - 1
        self.key_bytes += SETTLED_ENTRY_BYTES
        return found

    cdef bint can_end(self, int node, int least, int most, int written) noexcept:
        """Whether a text within the bounds can be finished from a settled node, after `written` code points."""
        cdef Facts* facts = self.expressions.facts[node]
        return facts.live and fits(facts, least - written, most if most == UNBOUNDED else most - written)


cdef Store current = Store()


cdef Store shared():
    """The store for one question, which keeps it to the end even if another thread renews `current`."""
    global current
    if current.expressions.nbytes() + current.key_bytes > STORE_BYTES:
        current = Store()
    return current


def is_empty(bytes expression not None, limits, int least=0, int most=UNBOUNDED):
    """Whether no text of `least` to `most` code points matches."""
    return shared().language(expression, least, most, limits).node == NOTHING


def cost(bytes expression not None, limits, int least=0, int most=UNBOUNDED):
    """What deciding `is_empty` counts toward `compile_work`."""
    return shared().language(expression, least, most, limits).work


cdef int target_after(const Facts* facts, int code) noexcept:
    cdef int low = 0, high = facts.move_count, middle
    while low < high:
        middle = (low + high) // 2
        if facts.moves[middle].last < code:
            low = middle + 1
        else:
            high = middle
    return facts.moves[low].target if low < facts.move_count and facts.moves[low].first <= code else NOTHING


def matches(bytes expression not None, str text not None, limits):
    cdef Store store = shared()
    cdef int node = store.load(expression)
    cdef size_t most_bytes = store.expressions.nbytes() + max(<size_t>limits.table_bytes, <size_t>8 * STORE_BYTES)
    cdef Py_UCS4 code
    for code in text:
        node = target_after(derive(store.expressions, node), code)
        if node == NOTHING:
            return False
        if store.expressions.nbytes() > most_bytes:
            raise limits.exceeded("table_bytes", hint="Simplify the pattern")
    return store.expressions.facts[node].nullable != 0


cdef struct Attempt:
    # A match that starts at one place. Once it is in the same state as an earlier one, it only follows that.
    int leader  # the start of that one, or -1
    int joined_at
    int last_end  # where it last could have ended, while it was its own; or -1


cdef struct Running:
    int node
    int start


cdef struct Owner:
    # The attempt that was last in a state.
    int turn
    int start


cdef int longest_from(const vector[Attempt]* attempts, int start) noexcept:
    cdef int end = attempts[0][start].last_end, at = start
    while attempts[0][at].leader >= 0:
        if attempts[0][attempts[0][at].leader].last_end >= attempts[0][at].joined_at:
            end = attempts[0][attempts[0][at].leader].last_end
        at = attempts[0][at].leader
    return end - start if end >= 0 else -1


cdef int merge_running(
    Store store, vector[Running]* running, vector[Attempt]* attempts, vector[Owner]* owners, int at, int turn
) except -1:
    """Leave one attempt in each state, and note those that can end here. No two calls have the same `turn`."""
    cdef size_t kept = 0
    cdef Running each
    owners.resize(store.expressions.facts.size(), Owner(-1, -1))
    for each in running[0]:
        if owners[0][each.node].turn == turn:
            attempts[0][each.start].leader, attempts[0][each.start].joined_at = owners[0][each.node].start, at
            continue
        owners[0][each.node] = Owner(turn, each.start)
        if store.expressions.facts[each.node].nullable:
            attempts[0][each.start].last_end = at
        running[0][kept] = each
        kept += 1
    running.resize(kept)
    return 0


def longest_matches(bytes expression not None, tuple texts not None, limits, int least=0, int most=UNBOUNDED):
    """For each place in each text, its end included, the code points in the longest match that starts there, or -1.

    They are given as 32-bit ints, or not at all if nothing matches anywhere. All attempts run side by side, so the
    time is linear in the texts.
    """
    cdef Store store = shared()
    cdef int root = store.load(expression), length, at, start, node
    cdef int64_t work = limits.compile_work * STEPS_PER_WORK + STEPS_PER_CHAR * sum(map(len, texts))
    cdef vector[Running] running
    cdef vector[Owner] owners
    cdef vector[Attempt] attempts
    cdef vector[int] found
    cdef bint any_matches = False
    cdef size_t kept
    cdef Running each
    cdef str text
    for text in texts:
        length, start = len(text), 0
        attempts.assign(length + 1, Attempt(-1, 0, -1))
        running.clear()
        for at in range(length + 1):
            running.push_back(Running(root, at))
            merge_running(store, &running, &attempts, &owners, at, found.size() + at - start)
            while start <= at and (at == length or at - start == most):
                found.push_back(longest_from(&attempts, start))
                if found.back() < least:
                    found[found.size() - 1] = -1
                any_matches |= found.back() >= 0
                start += 1
            kept, work = 0, work - running.size()
            for each in running:
                node = target_after(derive(store.expressions, each.node), text[at]) if at < length else NOTHING
                if node != NOTHING:
                    running[kept] = Running(node, each.start)
                    kept += 1
            running.resize(kept)
            if work < 0 or store.expressions.facts.size() > MOST_NODES:
                raise limits.exceeded("compile_work", hint="Quote a shorter text, or simplify the quote's pattern")
    return (<char*>found.data())[:found.size() * sizeof(int)] if any_matches else b""


def is_endless(bytes expression not None, limits):
    """Whether every prefix of a matching text is known to have endlessly many ways to go on."""
    cdef Store store = shared()
    cdef vector[int] nodes
    cdef int node
    try:
        explore(store.expressions, store.language(expression, 0, UNBOUNDED, limits).node, True, &nodes, limits)
    except LimitError:
        return False
    for node in nodes:
        if store.expressions.facts[node].live and store.expressions.facts[node].longest != UNBOUNDED:
            return False
    return True


def looks_past_its_end(bytes expression not None, limits):
    """Whether its lookaheads may see text that follows a match of it."""
    cdef Store store = shared()
    cdef vector[int] nodes
    cdef int node
    explore(store.expressions, store.load(expression), False, &nodes, limits)
    for node in nodes:
        if heeds_what_follows(store.expressions, node):
            return True
    return False


cdef list live_moves(Store store, int node):
    cdef Facts* facts = derive(store.expressions, node)
    cdef Move move
    moves = []
    for move in facts.moves[:facts.move_count]:
        if store.expressions.facts[move.target].live:
            moves.append((move.first, move.last, move.target))
    return moves


def first_chars(bytes expression not None, limits):
    """The ranges of code points that its texts start with."""
    cdef Store store = shared()
    cdef int root = store.language(expression, 0, UNBOUNDED, limits).node
    return [(first, last) for first, last, _ in live_moves(store, root)]


def onward_chars(bytes expression not None, limits):
    """The ranges of code points with which a matching text, other than the empty one, can go on toward another.

    They may overlap. A large count is taken to have no bound, which can only add some. Also returns what finding them
    counts toward `compile_work`.
    """
    cdef Store store = shared()
    cdef int root = store.language(expression, 0, UNBOUNDED, limits).node, node, work
    cdef vector[int] nodes
    work = explore(store.expressions, clamp_counts(store.expressions, root, LARGE_COUNT), True, &nodes, limits)
    entered = set()
    moves = {}
    for node in nodes:
        moves[node] = live_moves(store, node)
        entered.update([target for _, _, target in moves[node]])
    ranges = set()
    for node in entered:
        if store.expressions.facts[node].nullable:
            ranges.update([(first, last) for first, last, _ in moves[node]])
    return sorted(ranges), work


def states(bytes expression not None, limits):
    """A deterministic automaton for it, as whether each state accepts, and its moves as (first, last, state).

    The first state is the start, and every other can reach one that accepts.
    """
    cdef Store store = shared()
    cdef vector[int] nodes
    cdef int node
    explore(store.expressions, store.language(expression, 0, UNBOUNDED, limits).node, True, &nodes, limits)
    numbers = {}
    for node in nodes:
        if not numbers or store.expressions.facts[node].live:
            numbers[node] = len(numbers)
    found = []
    for node in numbers:
        moves = [(first, last, numbers[target]) for first, last, target in live_moves(store, node)]
        found.append((store.expressions.facts[node].nullable != 0, moves))
    return found


cdef inline int width_of(Move move) noexcept:
    return move.last - move.first + 1


def is_inexhaustible(bytes expression not None, limits, int least=0, int most=UNBOUNDED):
    """Whether it is known that at least 2 ** 32 texts of `least` to `most` code points match."""
    cdef Store store = shared()
    cdef Language language = store.language(expression, least, most, limits)
    cdef int node = language.node, written, i
    cdef double bits = 0
    cdef Facts* facts
    cdef Move move, widest
    if node == NOTHING:
        return False
    if language.most == UNBOUNDED and store.expressions.facts[node].longest == UNBOUNDED:
        return True
    for written in range(1, LONGEST_SAMPLE + 1):  # Count the texts along the widest moves that can end in time.
        facts = derive(store.expressions, node)
        widest = Move(first=0, last=-1, target=NOTHING)
        for i in range(facts.move_count):
            move = facts.moves[i]
            if width_of(move) > width_of(widest) and store.can_end(move.target, language.least, language.most, written):
                widest = move
        if widest.target == NOTHING:
            return False
        node = widest.target
        bits += log2(width_of(widest))
        if bits >= INEXHAUSTIBLE_BITS:
            return True
    return False


@cython.final
@cython.internal
@cython.trashcan(True)
cdef class Prefixes:
    """The texts made of the parent's first text and one character of `move`. Without a parent, the empty text."""

    cdef Prefixes parent
    cdef Move move
    cdef int length

    cdef Prefixes others(self):
        """All but the first."""
        return prefixes(self.parent, Move(self.move.first + 1, self.move.last, self.move.target), self.length)

    cdef str first(self):
        cdef Prefixes part = self
        chars = []
        while part.parent is not None:
            chars.append(chr(part.move.first))
            part = part.parent
        return "".join(reversed(chars))


cdef Prefixes prefixes(Prefixes parent, Move move, int length):
    cdef Prefixes made = Prefixes.__new__(Prefixes)
    made.parent, made.move, made.length = parent, move, length
    return made


def examples(bytes expression not None, Py_ssize_t count, limits, int least=0, int most=UNBOUNDED):
    """Up to `count` matching texts of `least` to `most` code points, and all of them if there are fewer."""
    cdef Store store = shared()
    cdef Language language = store.language(expression, least, most, limits)
    cdef Py_ssize_t turn = 0, most_turns = limits.compile_work, shortest
    cdef Prefixes group
    cdef Facts* facts
    cdef Move move
    cdef int length, i
    found = []
    # A heap, by the length of the shortest text that the prefixes lead to. Longer prefixes come first, then older ones.
    waiting = [] if language.node == NOTHING else [(0, 0, 0, 0, prefixes(None, Move(0, 0, language.node), 0))]
    while waiting and len(found) < count:
        shortest, _, _, _, group = heappop(waiting)
        turn += 1
        if turn > most_turns:
            raise limits.exceeded("compile_work", hint="Ask for fewer or shorter distinct strings")
        if width_of(group.move) > 1:
            heappush(waiting, (shortest, -group.length, turn, -1, group.others()))
        facts = derive(store.expressions, group.move.target)
        if facts.nullable and group.length >= language.least:
            found.append(group.first())
        length = group.length + 1
        for i in range(facts.move_count):
            move = facts.moves[i]
            if store.can_end(move.target, language.least, language.most, length):
                shortest = max(language.least, length + <Py_ssize_t>store.expressions.facts[move.target].shortest)
                heappush(waiting, (shortest, -length, turn, i, prefixes(group, move, length)))
    return found
