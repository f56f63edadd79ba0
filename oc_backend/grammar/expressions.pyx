"""Hash-consed regular expressions: equal expressions are one node, and each node knows its own basic facts.

The constructors keep a normal form (sequences nest to the right, unions are sorted sets), which is what keeps the
number of derivatives finite. `expressions.pxd` shows how a node is laid out. Nothing here locks: the owner does.
"""

cimport cython
from libc.math cimport log2
from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort, unique
from libcpp.utility cimport pair

from oc_backend.grammar.facts cimport (
    ANYWHERE, VAST, capped, describe_alternative, describe_chars, describe_repeat, describe_sequence, has_one_length,
    inherit,
)
from oc_backend.grammar.progressions cimport may_end_here, normalise
from oc_backend.support.arena cimport allocate
from oc_backend.support.integers cimport UNBOUNDED, mix
from oc_backend.support.interner cimport intern, interner_bytes

from oc_backend.errors import LimitError

cdef enum:
    MOST_DEPTH = 4000  # Derivatives recurse this deep on the C stack.
    LONG_REPEAT = 8  # A shorter repeat makes too few states to be worth loosening.


@cython.final
cdef class Expressions:
    """A store of nodes. Each constructor returns the node for its expression, and makes it if it is new."""

    def __cinit__(self):
        cdef int[1] nothing = [EITHER]
        cdef int[1] empty = [TEXT]
        cdef uint64_t[2] every_char = [0, LAST_CHAR]
        self.add(nothing, 1)
        self.add(empty, 1)
        self.chars(every_char, 2)
        self.repeat(ANY_CHAR, 0, UNBOUNDED)

    cdef int add(self, const int* key, int length) except -1 nogil:
        """The node with this key, which is in normal form and does not point into the store's own keys."""
        cdef int node = intern(&self.nodes, key, length)
        if <size_t>node == self.facts.size():
            self.facts.push_back(<Facts*>allocate(&self.arena, sizeof(Facts)))
            self.describe(node, self.facts.back())
        if self.facts[node].depth > MOST_DEPTH:
            raise LimitError("a pattern nests too deeply")
        return node

    cdef int describe(self, int node, Facts* facts) except -1 nogil:
        """Fill in the facts that a new node's syntax shows."""
        cdef Op op = op_of(self, node)
        cdef int i
        facts.shape = mix(body_of(self, node) if op == REPEAT else node, op == REPEAT)
        if op == TEXT:
            facts.nullable, facts.gapless = ANYWHERE, True
        elif op == CHARS:
            describe_chars(facts, char_count(self, node), range_of(self, node, range_count(self, node) - 1).last)
        elif op == SEQUENCE:
            describe_sequence(facts, self.facts[head_of(self, node)], self.facts[tail_of(self, node)])
        elif op == EITHER:
            facts.shortest = UNBOUNDED
            for i in range(member_count(self, node)):
                describe_alternative(facts, self.facts[member_of(self, node, i)])
        elif op == REPEAT:
            describe_repeat(facts, self.facts[body_of(self, node)], least_of(self, node), most_of(self, node))
        elif op == STEPS:
            describe_steps(facts, progression_of(self, node))
        elif op == BOTH:
            describe_intersection(self, node, facts)
        elif op == AUTOMATON:
            for i in range(1, member_count(self, node), 3):
                inherit(facts, self.facts[member_of(self, node, i)], 1)  # a label
        elif op == STATE:
            inherit(facts, self.facts[automaton_of(self, node)], 0)
            facts.shortest, facts.longest = distance_to_end(self, node), UNBOUNDED
            facts.nullable = 0 if facts.shortest else ANYWHERE
        else:
            describe_condition(self, node, facts)
        facts.live = node != NOTHING and not facts.opaque
        if facts.opaque:
            facts.gapless, facts.room = False, 0
        elif facts.longest == UNBOUNDED or facts.room > VAST:
            facts.room = VAST
        return 0

    cdef int chars(self, const uint64_t* ends, size_t count) except -1 nogil:
        """One code point from the ranges `first, last, first, last, ...`, which may overlap and be in any order."""
        cdef vector[pair[int, int]] ranges
        cdef size_t i
        cdef int first, last
        for i in range(0, count, 2):
            first, last = min(ends[i], <uint64_t>LAST_CHAR + 1), min(ends[i + 1], <uint64_t>LAST_CHAR)
            if first <= min(last, FIRST_SURROGATE - 1):
                ranges.push_back(pair[int, int](first, min(last, FIRST_SURROGATE - 1)))
            if max(first, LAST_SURROGATE + 1) <= last:
                ranges.push_back(pair[int, int](max(first, LAST_SURROGATE + 1), last))
        if ranges.empty():
            return NOTHING
        sort(ranges.begin(), ranges.end())
        self.key.assign(1, CHARS)
        for i in range(ranges.size()):
            first, last = ranges[i].first, ranges[i].second
            if i and first <= self.key.back() + 1:  # It touches the range before.
                self.key[self.key.size() - 1] = max(self.key.back(), last)
            else:
                self.key.push_back(first)
                self.key.push_back(last)
        return self.add(self.key.data(), self.key.size())

    cdef int sequence(self, int head, int tail) except -1 nogil:
        cdef int[3] key
        if head == NOTHING or tail == NOTHING:
            return NOTHING
        if head == EMPTY or tail == EMPTY:
            return tail if head == EMPTY else head
        if op_of(self, head) == SEQUENCE:
            return nest_to_the_right(self, head, tail)
        if op_of(self, head) == AHEAD and op_of(self, first_factor(self, tail)) == AHEAD:
            return join_lookaheads(self, head, tail)
        key[:] = [SEQUENCE, head, tail]
        return self.add(key, 3)

    cdef int gather(self, int op, size_t base) except -1 nogil:
        """The union (EITHER) or intersection (BOTH) of the nodes on the stack from `base` up, which it pops."""
        cdef int neutral = NOTHING if op == EITHER else ANYTHING
        cdef int absorbing = ANYTHING if op == EITHER else NOTHING
        cdef int node, i
        self.key.assign(1, op)
        while self.stack.size() > base:
            node = self.stack.back()
            self.stack.pop_back()
            if node == absorbing:
                self.stack.resize(base)
                return node
            if op_of(self, node) == op:
                for i in range(member_count(self, node)):
                    self.key.push_back(member_of(self, node, i))
            elif node != neutral:
                self.key.push_back(node)
        if self.key.size() == 1:
            return neutral
        sort(self.key.begin() + 1, self.key.end())
        self.key.erase(unique(self.key.begin() + 1, self.key.end()), self.key.end())
        if self.key.size() == 2:  # One member is its own union.
            return self.key.back()
        return self.add(self.key.data(), self.key.size())

    cdef int negate(self, int node) except -1 nogil:
        cdef int[2] key = [NEGATE, node]
        if node == NOTHING or node == ANYTHING:
            return ANYTHING if node == NOTHING else NOTHING
        if op_of(self, node) == NEGATE:
            return body_of(self, node)
        return self.add(key, 2)

    cdef int repeat(self, int node, int least, int most) except -1 nogil:
        cdef int[4] key
        if least > most or (node == NOTHING and least):
            return NOTHING
        if most == 0 or node == EMPTY or node == NOTHING:
            return EMPTY
        if least == 1 and most == 1:
            return node
        if self.facts[node].nullable == ANYWHERE and not self.facts[node].looks_ahead:
            least = 0  # Empty rounds make up any count.
        if op_of(self, node) == REPEAT and counts_multiply(least_of(self, node), most_of(self, node), least, most):
            return self.repeat(
                body_of(self, node), least_of(self, node) * least, capped(<int64_t>most_of(self, node) * most)
            )
        key[:] = [REPEAT, node, least, most]
        return self.add(key, 4)

    cdef int ahead(self, int node) except -1 nogil:
        cdef int[2] key = [AHEAD, node]
        if node == NOTHING or node == ANYTHING:
            return NOTHING if node == NOTHING else EMPTY
        return self.add(key, 2)

    cdef int sealed(self, int node) except -1 nogil:
        """A node that is already `at` its position, as a text of its own."""
        cdef int[2] key = [SEALED, node]
        return self.add(key, 2) if self.facts[node].looks_ahead or self.facts[node].looks_back else node

    cdef int greedy(self, int node) except -1 nogil:
        cdef int[2] key = [GREEDY, node]
        return node if node == NOTHING or node == EMPTY else self.add(key, 2)

    cdef int at(self, int before, int node) except -1 nogil:
        """The node at a position with this `Before`, which is recorded only if the node looks back."""
        cdef int[3] key = [AT, node, before]
        return self.add(key, 3) if self.facts[node].looks_back else node

    cdef int progression(self, Progression* rest) except -1 nogil:
        if not normalise(rest):
            return NOTHING
        if rest.digits == 0:
            return EMPTY
        self.key.resize(sizeof(Progression) // sizeof(int))
        memcpy(self.key.data(), rest, sizeof(Progression))
        return self.add(self.key.data(), self.key.size())

    cdef int loosen(self, int node, int* least, int* most) except -1 nogil:
        """Move the count of a pattern's one long repeat into the length bounds, where it makes no new states.

        So `#[0-9]{1,500}` becomes `#[0-9]*` with 2 to 501 code points. Any other node is returned as it is.
        """
        cdef vector[int] factors
        cdef Facts* facts = self.facts[node]
        cdef int rest = node, varying = -1, repeat, i
        if facts.opaque or facts.longest == UNBOUNDED or node == EMPTY:
            return node
        while rest != EMPTY:
            factors.push_back(first_factor(self, rest))
            rest = other_factors(self, rest)
        for i in range(<int>factors.size()):
            if not has_one_length(self.facts[factors[i]]) or factors.size() == 1:
                if varying >= 0:  # The whole length would not tell the count.
                    return node
                varying = i
        if varying < 0:
            return node
        repeat = factors[varying]
        if op_of(self, repeat) != REPEAT or most_of(self, repeat) < LONG_REPEAT:
            return node
        if op_of(self, body_of(self, repeat)) != CHARS:
            return node
        least[0], most[0] = max(least[0], facts.shortest), min(most[0], facts.longest)
        factors[varying] = self.repeat(body_of(self, repeat), 0, UNBOUNDED)
        node = EMPTY
        for i in reversed(range(<int>factors.size())):
            node = self.sequence(factors[i], node)
        return node

    cdef size_t nbytes(self) noexcept nogil:
        return interner_bytes(&self.nodes) + sizeof(Facts*) * self.facts.capacity() + self.arena.nbytes


# The normal form

cdef int nest_to_the_right(Expressions store, int head, int tail) except -1 nogil:
    """`(a b) c` as `a (b c)`."""
    cdef size_t base = store.stack.size()
    while head != EMPTY:
        store.stack.push_back(first_factor(store, head))
        head = other_factors(store, head)
    while store.stack.size() > base:
        tail = store.sequence(pop(store), tail)
    return tail


cdef int join_lookaheads(Expressions store, int head, int tail) except -1 nogil:
    """`(?=a) (?=b) c` as `(?=a&b) c`. A lookahead inside a repeat would otherwise pile up without end."""
    cdef size_t base = store.stack.size()
    cdef int rest = other_factors(store, tail)
    store.stack.push_back(body_of(store, head))
    store.stack.push_back(body_of(store, first_factor(store, tail)))
    return store.sequence(store.ahead(store.gather(BOTH, base)), rest)


cdef bint counts_multiply(int64_t inner_least, int64_t inner_most, int64_t least, int64_t most) noexcept nogil:
    """Whether `(x{inner_least,inner_most}){least,most}` is one repeat of x, whose counts fit in an int."""
    if inner_least * least >= UNBOUNDED:
        return False
    if inner_most != UNBOUNDED and most != UNBOUNDED and inner_most * most >= UNBOUNDED:
        return False
    # k rounds take k * inner_least to k * inner_most copies. The widest gap is between the two lowest k.
    return least == most or inner_least * (least + 1) <= inner_most * least + 1


# The facts that need more than the operands' facts

cdef int char_count(Expressions store, int chars) noexcept nogil:
    cdef int count = 0, i
    for i in range(range_count(store, chars)):
        count += range_of(store, chars, i).last - range_of(store, chars, i).first + 1
    return count


cdef void describe_steps(Facts* facts, Progression rest) noexcept nogil:
    facts.nullable = ANYWHERE if may_end_here(&rest) else 0
    facts.shortest = 0 if facts.nullable else 1
    facts.longest = rest.digits + 1  # and the point
    facts.room = 0 if rest.moduli[0] else log2((rest.last - rest.first) // rest.step + 1.0)


cdef void describe_intersection(Expressions store, int node, Facts* facts) noexcept nogil:
    cdef Facts* member
    cdef bint all_wide = True
    cdef int i
    facts.opaque, facts.nullable = True, ANYWHERE
    for i in range(member_count(store, node)):
        member = store.facts[member_of(store, node, i)]
        inherit(facts, member, 1)
        facts.nullable &= member.nullable
        all_wide &= member.wide
    facts.wide = all_wide


cdef void describe_condition(Expressions store, int node, Facts* facts) noexcept nogil:
    """For AFTER, AHEAD, GREEDY, NEGATE, SEALED and AT."""
    cdef Op op = op_of(store, node)
    cdef Facts* body
    facts.opaque = True
    if op == AFTER:
        facts.nullable, facts.looks_back = before_of(store, node), True
        return
    body = store.facts[body_of(store, node)]
    inherit(facts, body, 1)
    if op == AHEAD or op == GREEDY:
        facts.nullable, facts.looks_ahead = body.nullable, True
    elif op == SEALED:
        facts.nullable, facts.looks_ahead, facts.looks_back = body.nullable, False, False
    elif op == NEGATE:
        facts.nullable, facts.wide = ANYWHERE & ~body.nullable, True
    else:
        facts.nullable = ANYWHERE if body.nullable & before_of(store, node) else 0
