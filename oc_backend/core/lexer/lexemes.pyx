"""Turns expressions over code points into automata over bytes, one state at a time.

A state is a phase of the encoding and the ranges of code points that are still open, each with the expression that
follows it. Ranges are kept relative to the bytes read so far, so most partial characters share a state. States and rows
never move, and every state can still end.
"""

cimport cython
from libc.math cimport log2
from libc.string cimport memcpy, memset
from libcpp.unordered_set cimport unordered_set

from oc_backend.core.lexer.runs cimport find_run, lead_range
from oc_backend.core.tokens.trie cimport BROKEN, byte_class
from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport CHARS, EITHER, EMPTY, NOTHING, REPEAT, SEQUENCE, STEPS, TEXT, Move
from oc_backend.grammar.lengths cimport settle
from oc_backend.grammar.programs cimport load_program
from oc_backend.support.storage cimport (
    RELEASE, acquire, add_byte, allocate, atomic_store, fill_bytes, intern, interner_bytes, keep, length_of,
    sequence_of,
)

cdef const char* SHORT_ESCAPES = b"\"\"\\\\b\bf\fn\nr\rt\t//"  # letter, then code; the last is never canonical


cdef int clip(const vector[Move]* moves, int first, int last, int base, vector[Move]* pieces) except -1 nogil:
    """Append the parts of the sorted moves from `first` to `last`, counted from `base`."""
    cdef size_t low = 0, high = moves.size(), middle
    while low < high:
        middle = (low + high) // 2
        if moves[0][middle].last < first:
            low = middle + 1
        else:
            high = middle
    while low < moves.size() and moves[0][low].first <= last:
        pieces.push_back(Move(
            max(moves[0][low].first, first) - base, min(moves[0][low].last, last) - base, moves[0][low].target
        ))
        low += 1
    return 0


cdef int settle_on(
    Lexicon lexicon, State** slot, int phase, int encoding, int need, vector[Move]* pieces
) except -1 nogil:
    """Fill the slot with the state for these pieces, if there are any. With no more bytes needed, there is one."""
    cdef int target
    if pieces.empty():
        return 0
    if need:
        slot[0] = lexicon.state(phase, encoding, need, <int*>pieces.data(), 3 * pieces.size())
    else:
        target = pieces[0][0].target
        if target < 0:  # A high surrogate holds the complement of what follows its pair.
            target = ~target
            slot[0] = lexicon.state(PAIR, encoding, 2, &target, 1)
        else:
            slot[0] = lexicon.state(CHAR, encoding, 0, &target, 1)
    pieces.clear()
    return 0


cdef int read_char(Lexicon lexicon, State* state, int node, State** targets, Row* row) except -1 nogil:
    cdef Facts* facts = derive(lexicon.expressions, node)
    cdef vector[Move] moves, pieces
    cdef Move move
    cdef int i, byte, first, last, base, need, encoding = state.encoding
    cdef State* target
    cdef uint64_t leaves = BROKEN
    for i in range(facts.move_count):
        move = facts.moves[i]
        if lexicon.expressions.facts[move.target].live:
            moves.push_back(move)
            if move.first < 0x80:
                target = lexicon.state(CHAR, encoding, 0, &move.target, 1)
                for byte in range(move.first, min(move.last, 0x7F) + 1):
                    targets[byte] = target
    for byte in range(0xC2, 0xF5):
        if moves.empty() or moves.back().last < 0x80:
            leaves |= byte_class(byte)
            continue
        lead_range(byte, &first, &last, &base, &need)
        clip(&moves, first, last, base, &pieces)
        if pieces.size() != 1 or pieces[0].target != node or pieces[0].last - pieces[0].first != last - first:
            leaves |= byte_class(byte)
        settle_on(lexicon, targets + byte, TAIL, encoding, need, &pieces)
    if encoding != AS_TEXT:
        memset(targets, 0, 0x20 * sizeof(State*))
        targets[<int>c"\\"] = NULL
        targets[<int>c'"'] = lexicon.state(DONE, encoding, 0, NULL, 0) if facts.nullable else NULL
        if encoding == AS_ANY_JSON:
            pieces = moves
        else:
            clip(&moves, 0, 0x1F, 0, &pieces)
            clip(&moves, c'"', c'"', 0, &pieces)
            clip(&moves, c"\\", c"\\", 0, &pieces)
        settle_on(lexicon, targets + <int>c"\\", ESCAPE, encoding, 1, &pieces)
    for byte in range(0x80):
        if targets[byte] != state:
            leaves |= byte_class(byte)
    row.loops = ~leaves
    find_run(lexicon.expressions, node, &row.run)
    if encoding != AS_TEXT:
        for byte in b'\0\t\n\r"\\':
            row.run.classes &= ~byte_class(byte)
    if row.loops & ~row.run.classes and not row.run.classes & ~row.loops:
        row.run = Run(row.loops, UNBOUNDED, False, False, 0)
    return 0


cdef int read_escape(Lexicon lexicon, int encoding, vector[Move]* moves, State** targets) except -1 nogil:
    cdef vector[Move] pieces
    cdef int i
    for i in range(0, 16, 2):
        clip(moves, SHORT_ESCAPES[i + 1], SHORT_ESCAPES[i + 1], 0, &pieces)
        settle_on(lexicon, targets + SHORT_ESCAPES[i], CHAR, encoding, 0, &pieces)
    if encoding == AS_ANY_JSON:  # A free string: every code point leads to the same place.
        clip(moves, 0, 0xD7FF, 0, &pieces)
        pieces.push_back(Move(0xD800, 0xDBFF, ~moves[0][0].target))
        clip(moves, 0xE000, 0xFFFF, 0, &pieces)
    else:
        clip(moves, 0, 7, 0, &pieces)
        clip(moves, 0x0B, 0x0B, 0, &pieces)
        clip(moves, 0x0E, 0x1F, 0, &pieces)
    return settle_on(lexicon, targets + <int>c"u", HEX, encoding, 4, &pieces)


cdef int find_targets(Lexicon lexicon, State* state, State** targets, Row* row) except -1 nogil:
    cdef int* key = sequence_of(&lexicon.keys, state.number)
    cdef int length = length_of(&lexicon.keys, state.number), need = key[2], encoding = state.encoding
    cdef int node = key[3] if length > 3 else 0, digit, size, byte
    cdef vector[Move] moves, pieces
    if state.phase == OPEN:
        targets[<int>c'"'] = lexicon.state(CHAR, encoding, 0, &node, 1)
    elif state.phase == CHAR:
        read_char(lexicon, state, node, targets, row)
    elif state.phase == PAIR and need == 2:
        targets[<int>c"\\"] = lexicon.state(PAIR, encoding, 1, &node, 1)
    elif state.phase == PAIR:
        pieces.push_back(Move(0xDC00, 0xDFFF, node))
        settle_on(lexicon, targets + <int>c"u", HEX, encoding, 4, &pieces)
    elif state.phase != DONE:
        moves.assign(<Move*>(key + 3), <Move*>(key + length))
        if state.phase == ESCAPE:
            return read_escape(lexicon, encoding, &moves, targets)
        size = 1 << ((6 if state.phase == TAIL else 4) * (need - 1))
        for digit in range(64 if state.phase == TAIL else 16):
            byte = 0x80 + digit if state.phase == TAIL else c"0" + digit if digit < 10 else c"a" + digit - 10
            clip(&moves, digit * size, (digit + 1) * size - 1, digit * size, &pieces)
            settle_on(lexicon, targets + byte, state.phase, encoding, need - 1, &pieces)
            if c"a" <= byte <= c"f" and encoding == AS_ANY_JSON:
                targets[byte - 32] = targets[byte]
    return 0


cdef int find_alphabet(Expressions store, int root, ByteSet* alphabet) except -1:
    cdef vector[int] pending = vector[int](1, root)
    cdef unordered_set[int] seen
    cdef int* key
    cdef int node, i, byte
    fill_bytes(alphabet, False)
    while not pending.empty():
        node = pending.back()
        pending.pop_back()
        key = sequence_of(&store.nodes, node)
        if key[0] == CHARS:
            for i in range(1, length_of(&store.nodes, node), 2):
                for byte in range(min(key[i], 0x80), key[i + 1] + 1 if key[i + 1] < 0x80 else 256):
                    add_byte(alphabet, byte)
        elif key[0] == STEPS:
            for byte in range(c".", c"9" + 1):
                add_byte(alphabet, byte)
        elif key[0] in (SEQUENCE, EITHER, REPEAT, TEXT):
            for i in range(1, 2 if key[0] == REPEAT else length_of(&store.nodes, node)):
                if seen.insert(key[i]).second:
                    pending.push_back(key[i])
        else:
            fill_bytes(alphabet, True)
            break
    return 0


@cython.final
cdef class Lexicon:
    """Every pattern state of one generation of shared tables."""

    def __cinit__(self, limits):
        self.expressions = Expressions()
        self.loaded = {}
        self.findings = {}  # what certificates have learned about its patterns
        self.limits = limits

    cdef int load(self, lexeme, Pattern* pattern) except -1:
        """Fill in the pattern of a PATTERN lexeme, and return its number."""
        cdef int node, encoding
        cdef Facts* facts
        index = self.loaded.get(lexeme)
        if index is not None:
            pattern[0] = self.patterns[index]
            return index
        memset(pattern, 0, sizeof(Pattern))
        expression, encoding = lexeme.expression, lexeme.encoding
        pattern.least, pattern.most = lexeme.least, lexeme.most
        acquire(&self.lock)
        try:
            node = load_program(self.expressions, expression)
            if encoding != AS_TEXT:
                node = self.expressions.loosen(node, &pattern.least, &pattern.most)
            if self.expressions.facts[node].opaque or pattern.least:  # It may be explored, which can take a while.
                with nogil:
                    node = settle(self.expressions, node, &pattern.least, &pattern.most, &pattern.work, self.limits)
            else:
                node = settle(self.expressions, node, &pattern.least, &pattern.most, &pattern.work, self.limits)
            facts = self.expressions.facts[node]
            if encoding == AS_TEXT:
                find_alphabet(self.expressions, node, &pattern.alphabet)
                pattern.nullable = facts.nullable and not pattern.least
            if node != NOTHING and (
                encoding != AS_TEXT or not pattern.nullable or has_more(self.expressions, node, pattern.most)
            ):
                pattern.state = self.state(CHAR if encoding == AS_TEXT else OPEN, encoding, 0, &node, 1)
            self.key_bytes += len(expression) + 300
        finally:
            self.measure()
            self.lock.unlock()
        self.patterns.push_back(pattern[0])
        index = self.loaded[lexeme] = self.patterns.size() - 1
        return index

    cdef Row* grow(self, State* state) except NULL nogil:
        cdef State* targets[256]
        cdef State* distinct[256]
        cdef Row built
        cdef Row* row
        cdef int byte, count = 1, at = 0, loops = 0
        acquire(&self.lock)
        try:
            if state.row:
                return state.row
            memset(targets, 0, sizeof(targets))
            memset(&built, 0, sizeof(built))
            find_targets(self, state, targets, &built)
            distinct[0] = NULL
            for byte in range(256):
                if targets[byte]:
                    if distinct[at] != targets[byte]:
                        distinct[count], at = targets[byte], 1
                        while distinct[at] != targets[byte]:
                            at += 1
                        count += at == count
                    built.choice[byte] = at
                    loops += targets[byte] == state
                    add_byte(&built.bytes_, byte)
            built.loop_bits = log2(max(loops, 1))
            row = <Row*>allocate(&self.arena, sizeof(Row) + count * sizeof(State*))
            row[0] = built
            memcpy(<State**>row.targets, distinct, count * sizeof(State*))
            atomic_store(<void**>&state.row, row, RELEASE)
            return row
        finally:
            self.measure()
            self.lock.unlock()

    cdef State* state(self, int phase, int encoding, int need, const int* pieces, int length) except NULL nogil:
        """The state with this key. `pieces` is one node, or else (first, last, node) for each range."""
        cdef vector[Facts*] options
        cdef State* state
        cdef Facts* facts
        cdef int number, i
        self.key.resize(3)
        self.key[0], self.key[1], self.key[2] = phase, encoding, need
        self.key.insert(self.key.end(), pieces, pieces + length)
        number = intern(&self.keys, self.key.data(), self.key.size())
        if <size_t>number < self.states.size():
            return self.states[number]
        for i in range(0 if length == 1 else 2, length, 3):
            facts = self.expressions.facts[max(pieces[i], ~pieces[i])]
            if options.empty() or options.back() != facts:
                options.push_back(facts)
        state = <State*>allocate(&self.arena, sizeof(State))
        state.options = <Facts**>keep(&self.arena, options.data(), options.size() * sizeof(Facts*))
        state.option_count, state.number, state.phase, state.encoding = options.size(), number, phase, encoding
        state.accepting = phase == DONE or (phase == CHAR and encoding == AS_TEXT and options[0].nullable != 0)
        self.states.push_back(state)
        return state

    cdef State* clamp(self, State* state, int count) except NULL nogil:
        """A state that fewer than `count` bytes cannot tell from this one: the counts of its first repeat are cut."""
        cdef int node, tail = EMPTY
        cdef int* key
        if state.phase != CHAR or state.options[0].opaque or row_of(self, state).run.length <= count:
            return state
        acquire(&self.lock)
        try:
            key = sequence_of(&self.expressions.nodes, sequence_of(&self.keys, state.number)[3])
            if key[0] == SEQUENCE:
                tail, key = key[2], sequence_of(&self.expressions.nodes, key[1])
            if key[0] != REPEAT or key[3] <= count or (key[2] <= count and key[3] == UNBOUNDED):
                return state
            node = self.expressions.sequence(self.expressions.repeat(key[1], min(key[2], count), UNBOUNDED), tail)
            return self.state(CHAR, state.encoding, 0, &node, 1)
        finally:
            self.lock.unlock()

    cdef void measure(self) noexcept nogil:
        self.nbytes = self.expressions.nbytes() + interner_bytes(&self.keys) + self.arena.nbytes + self.key_bytes


cdef bint has_more(Expressions store, int node, int most) except -1:
    """Whether the node has a text of 1 to `most` code points."""
    cdef Facts* facts = derive(store, node)
    cdef Facts* target
    cdef int i
    for i in range(facts.move_count):
        target = store.facts[facts.moves[i].target]
        if target.live and target.shortest < most:
            return True
    return False
