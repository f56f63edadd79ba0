"""Hash-consed regular expressions: equal expressions are one node, and each node knows its own basic facts.

The constructors keep a normal form (sequences nest to the right, unions are sorted sets), which is what keeps the
number of derivatives finite. Nothing here locks: the owner does.
"""

cimport cython
from libc.math cimport log2
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort, unique
from libcpp.utility cimport pair

from oc_backend.support.storage cimport UNBOUNDED, allocate, intern, interner_bytes, length_of, sequence_of

from oc_backend.errors import LimitError

cdef enum:
    MOST_DEPTH = 4000  # derivatives recurse this deep on the C stack


cdef inline int capped(int64_t length) noexcept nogil:
    return <int>min(length, <int64_t>UNBOUNDED)


cdef inline bint is_left_out(const Progression* rest, uint64_t value) noexcept nogil:
    cdef int i
    for i in range(8):
        if rest.moduli[i] and value % rest.moduli[i] == (rest.moduli[i] - rest.residues[i]) % rest.moduli[i]:
            return True
    return False


@cython.final
cdef class Expressions:
    def __cinit__(self):
        cdef int[5] key
        key[0] = EITHER
        self.add(key, 1)
        key[0] = TEXT
        self.add(key, 1)
        key[:] = [CHARS, 0, 0xD7FF, 0xE000, LAST_CHAR]
        self.add(key, 5)
        self.repeat(ANY_CHAR, 0, UNBOUNDED)

    cdef int add(self, const int* key, int length) except -1 nogil:
        cdef int node = intern(&self.nodes, key, length)
        if <size_t>node == self.facts.size():
            self.facts.push_back(<Facts*>allocate(&self.arena, sizeof(Facts)))
            self.describe(node, self.facts.back())
        if self.facts[node].depth > MOST_DEPTH:
            raise LimitError("a pattern nests too deeply")
        return node

    cdef int describe(self, int node, Facts* facts) except -1 nogil:
        cdef int* key = sequence_of(&self.nodes, node)
        cdef int op = key[0], length = length_of(&self.nodes, node), i, size = 0
        cdef int operands = length - 1 if op in (SEQUENCE, EITHER, BOTH) else op in (NEGATE, REPEAT, AHEAD, AT)
        cdef Facts* part
        cdef Facts* tail
        cdef Progression rest
        facts.opaque = op in (BOTH, NEGATE, AHEAD, AFTER)
        facts.looks_ahead, facts.looks_back = op == AHEAD, op == AFTER
        for i in range(1, operands + 1):
            part = self.facts[key[i]]
            facts.opaque |= part.opaque
            facts.wide |= part.wide
            facts.looks_ahead |= part.looks_ahead
            facts.looks_back |= part.looks_back
            facts.depth = max(facts.depth, part.depth + (op != SEQUENCE or i == 1))
        part = self.facts[key[1]] if operands else NULL
        if op == TEXT:
            facts.nullable, facts.gapless = ANYWHERE, True
        elif op == CHARS:
            for i in range(1, length, 2):
                size += key[i + 1] - key[i] + 1
            facts.shortest, facts.longest, facts.gapless, facts.room = 1, 1, True, log2(size)
            facts.wide = key[length - 1] >= 0x80
        elif op == SEQUENCE:
            tail = self.facts[key[2]]
            facts.nullable, facts.gapless = part.nullable & tail.nullable, part.gapless and tail.gapless
            facts.shortest = capped(<int64_t>part.shortest + tail.shortest)
            facts.longest = capped(<int64_t>part.longest + tail.longest)
            if part.shortest == part.longest or tail.shortest == tail.longest:
                facts.room = part.room + tail.room
            else:
                facts.room = max(part.room, tail.room)
        elif op == EITHER:
            facts.shortest = UNBOUNDED
            for i in range(1, length):
                part = self.facts[key[i]]
                facts.nullable |= part.nullable
                facts.shortest, facts.longest = min(facts.shortest, part.shortest), max(facts.longest, part.longest)
                facts.room = max(facts.room, part.room)
        elif op == BOTH:
            facts.nullable = ANYWHERE
            for i in range(1, length):
                facts.nullable &= self.facts[key[i]].nullable
                facts.wide &= self.facts[key[i]].wide
        elif op == NEGATE:
            facts.nullable, facts.wide = ANYWHERE & ~part.nullable, True
        elif op == REPEAT:
            facts.nullable = part.nullable if key[2] else ANYWHERE
            facts.shortest = capped(<int64_t>part.shortest * key[2])
            facts.longest = capped(<int64_t>part.longest * key[3])
            facts.gapless = part.gapless and (part.shortest <= 1 or key[2] == key[3])
            facts.room = part.room * key[3] if part.shortest == part.longest else part.room
        elif op == AHEAD:
            facts.nullable = part.nullable
        elif op == AFTER:
            facts.nullable = key[1]
        elif op == AT:
            facts.nullable = ANYWHERE if part.nullable & key[2] else 0
        else:
            memcpy(&rest, key, sizeof(rest))
            if rest.first == 0 and rest.point != AT_POINT and rest.digits <= rest.scale:
                facts.nullable = ANYWHERE
            facts.shortest, facts.longest = not facts.nullable, rest.digits + 1
            facts.room = 0 if rest.moduli[0] else log2((rest.last - rest.first) // rest.step + 1.0)
        facts.live = node != NOTHING and not facts.opaque
        if facts.opaque:
            facts.gapless, facts.room = False, 0
        elif facts.longest == UNBOUNDED or facts.room > VAST:
            facts.room = VAST
        return 0

    cdef int chars(self, const uint64_t* ends, size_t count) except -1 nogil:
        cdef vector[pair[int, int]] ranges
        cdef pair[int, int] span
        cdef size_t i
        cdef int first, last
        for i in range(0, count, 2):
            first, last = min(ends[i], <uint64_t>LAST_CHAR + 1), min(ends[i + 1], <uint64_t>LAST_CHAR)
            if first <= min(last, 0xD7FF):
                ranges.push_back(pair[int, int](first, min(last, 0xD7FF)))
            if max(first, 0xE000) <= last:
                ranges.push_back(pair[int, int](max(first, 0xE000), last))
        if ranges.empty():
            return NOTHING
        sort(ranges.begin(), ranges.end())
        self.key.assign(1, CHARS)
        for span in ranges:
            if self.key.size() > 1 and span.first <= self.key.back() + 1:
                self.key[self.key.size() - 1] = max(self.key.back(), span.second)
            else:
                self.key.push_back(span.first)
                self.key.push_back(span.second)
        return self.add(self.key.data(), self.key.size())

    cdef int sequence(self, int head, int tail) except -1 nogil:
        cdef size_t base = self.stack.size()
        cdef int[3] key
        cdef int look
        if head == NOTHING or tail == NOTHING:
            return NOTHING
        if head == EMPTY or tail == EMPTY:
            return tail if head == EMPTY else head
        if sequence_of(&self.nodes, head)[0] == SEQUENCE:
            while sequence_of(&self.nodes, head)[0] == SEQUENCE:
                self.stack.push_back(sequence_of(&self.nodes, head)[1])
                head = sequence_of(&self.nodes, head)[2]
            tail = self.sequence(head, tail)
            while self.stack.size() > base:
                head = self.stack.back()
                self.stack.pop_back()
                tail = self.sequence(head, tail)
            return tail
        if sequence_of(&self.nodes, head)[0] == AHEAD:  # Lookaheads in a row are one, or they would pile up.
            look = sequence_of(&self.nodes, tail)[1] if sequence_of(&self.nodes, tail)[0] == SEQUENCE else tail
            if sequence_of(&self.nodes, look)[0] == AHEAD:
                tail = EMPTY if look == tail else sequence_of(&self.nodes, tail)[2]
                self.stack.push_back(sequence_of(&self.nodes, head)[1])
                self.stack.push_back(sequence_of(&self.nodes, look)[1])
                return self.sequence(self.ahead(self.gather(BOTH, base)), tail)
        key[:] = [SEQUENCE, head, tail]
        return self.add(key, 3)

    cdef int gather(self, int op, size_t base) except -1 nogil:
        """The union or intersection of the nodes on the stack from `base` up, which it pops."""
        cdef int neutral = NOTHING if op == EITHER else ANYTHING, node
        cdef int* parts
        self.key.assign(1, op)
        while self.stack.size() > base:
            node = self.stack.back()
            self.stack.pop_back()
            parts = sequence_of(&self.nodes, node)
            if node == NOTHING + ANYTHING - neutral:
                self.stack.resize(base)
                return node
            if parts[0] == op:
                self.key.insert(self.key.end(), parts + 1, parts + length_of(&self.nodes, node))
            elif node != neutral:
                self.key.push_back(node)
        if self.key.size() > 2:
            sort(self.key.begin() + 1, self.key.end())
            self.key.erase(unique(self.key.begin() + 1, self.key.end()), self.key.end())
        if self.key.size() <= 2:
            return self.key[1] if self.key.size() == 2 else neutral
        return self.add(self.key.data(), self.key.size())

    cdef int negate(self, int node) except -1 nogil:
        cdef int[2] key = [NEGATE, node]
        if node == NOTHING or node == ANYTHING:
            return NOTHING + ANYTHING - node
        if sequence_of(&self.nodes, node)[0] == NEGATE:
            return sequence_of(&self.nodes, node)[1]
        return self.add(key, 2)

    cdef int repeat(self, int node, int least, int most) except -1 nogil:
        cdef int[4] key
        cdef int* inner = sequence_of(&self.nodes, node)
        if least > most or (node == NOTHING and least):
            return NOTHING
        if most == 0 or node == EMPTY or node == NOTHING:
            return EMPTY
        if least == 1 and most == 1:
            return node
        if self.facts[node].nullable == ANYWHERE and not self.facts[node].looks_ahead:
            least = 0
        if inner[0] == REPEAT and <int64_t>inner[2] * least < UNBOUNDED and (
            inner[3] == UNBOUNDED or most == UNBOUNDED or <int64_t>inner[3] * most < UNBOUNDED
        ) and (least == most or <int64_t>inner[2] * (least + 1) <= <int64_t>inner[3] * least + 1):
            return self.repeat(inner[1], inner[2] * least, capped(<int64_t>inner[3] * most))
        key[:] = [REPEAT, node, least, most]
        return self.add(key, 4)

    cdef int ahead(self, int node) except -1 nogil:
        cdef int[2] key = [AHEAD, node]
        if node == NOTHING or node == ANYTHING:
            return NOTHING if node == NOTHING else EMPTY
        return self.add(key, 2)

    cdef int at(self, int before, int node) except -1 nogil:
        cdef int[3] key = [AT, node, before]
        return self.add(key, 3) if self.facts[node].looks_back else node

    cdef int progression(self, Progression* rest) except -1 nogil:
        cdef int _
        # Non-multiples of eight moduli are never this far apart, so a longer run of them is endless.
        for _ in range(256):
            if rest.first > rest.last or not is_left_out(rest, rest.first):
                break
            if rest.last - rest.first < rest.step:
                return NOTHING
            rest.first += rest.step
        if rest.first > rest.last or is_left_out(rest, rest.first):
            return NOTHING
        if rest.digits == 0:
            return EMPTY
        rest.last -= (rest.last - rest.first) % rest.step
        if rest.first == rest.last:
            rest.step = 1
            memset(rest.moduli, 0, sizeof(rest.moduli))
            memset(rest.residues, 0, sizeof(rest.residues))
        self.key.resize(sizeof(Progression) // sizeof(int))
        memcpy(self.key.data(), rest, sizeof(Progression))
        return self.add(self.key.data(), self.key.size())

    cdef int load(self, bytes program) except -1:
        """The node for a program of `grammar.expr`, at the start of a text."""
        cdef vector[uint64_t] words = vector[uint64_t](len(program) // 8)
        cdef size_t at = 0, base, i
        cdef uint64_t* word
        cdef uint64_t[2] single
        cdef int[2] key
        cdef int node, op
        cdef Progression rest
        memcpy(words.data(), <const char*>program, words.size() * 8)
        self.stack.clear()
        while at < words.size():
            word, op = &words[at], words[at]
            base = self.stack.size() - (word[1] if op in (SEQUENCE, EITHER, BOTH) else op in (NEGATE, REPEAT, AHEAD))
            node = EMPTY
            at += 1 if op in (NEGATE, AHEAD) else 2
            if op == CHARS:
                node = self.chars(word + 2, word[1])
                at += word[1]
            elif op == TEXT:
                for i in range(word[1]):
                    single[0] = single[1] = word[1 + word[1] - i]
                    node = self.sequence(self.chars(single, 2), node)
                at += word[1]
            elif op == SEQUENCE:
                for i in range(word[1]):
                    node = self.sequence(self.stack[base + word[1] - 1 - i], node)
            elif op == EITHER or op == BOTH:
                node = self.gather(op, base)
            elif op == NEGATE:
                node = self.negate(self.stack[base])
            elif op == REPEAT:
                node = self.repeat(self.stack[base], word[1], word[2])
                at += 1
            elif op == AHEAD:
                node = self.ahead(self.stack[base])
            elif op == AFTER:
                key[:] = [AFTER, <int>word[1]]
                node = self.add(key, 2)
            else:
                if word[6] > 8:
                    raise LimitError("a number must avoid the multiples of more than 8 others")
                memset(&rest, 0, sizeof(rest))
                rest.op, rest.digits, rest.scale = STEPS, word[1], word[2]
                rest.first, rest.last, rest.step = word[3], word[4], word[5]
                for i in range(word[6]):
                    rest.moduli[i] = word[7 + i]
                node = self.progression(&rest)
                at += 5 + word[6]
            self.stack.resize(base)
            self.stack.push_back(node)
        node = self.stack.back()
        self.stack.clear()
        return self.at(AT_START, node)

    cdef int loosen(self, int node, int* least, int* most) except -1 nogil:
        """Move the count of a pattern's one long repeat into the length bounds, where it makes no new states."""
        cdef vector[int] parts
        cdef int* key
        cdef int i, loose = -1
        cdef Facts* facts = self.facts[node]
        cdef int rest = node
        if facts.opaque or facts.longest == UNBOUNDED:
            return node
        while sequence_of(&self.nodes, rest)[0] == SEQUENCE:
            parts.push_back(sequence_of(&self.nodes, rest)[1])
            rest = sequence_of(&self.nodes, rest)[2]
        parts.push_back(rest)
        for i in range(<int>parts.size()):
            if self.facts[parts[i]].shortest != self.facts[parts[i]].longest or parts.size() == 1:
                if loose >= 0:
                    return node
                loose = i
        if loose < 0:
            return node
        key = sequence_of(&self.nodes, parts[loose])
        if key[0] != REPEAT or key[3] < 8 or sequence_of(&self.nodes, key[1])[0] != CHARS:
            return node
        least[0], most[0] = max(least[0], facts.shortest), min(most[0], facts.longest)
        parts[loose] = self.repeat(key[1], 0, UNBOUNDED)
        node = EMPTY
        for i in range(<int>parts.size() - 1, -1, -1):
            node = self.sequence(parts[i], node)
        return node

    cdef size_t nbytes(self) noexcept nogil:
        return interner_bytes(&self.nodes) + 8 * self.facts.capacity() + self.arena.nbytes
