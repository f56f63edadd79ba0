"""Turns expressions over code points into automata over bytes, one state at a time.

A state is a phase of the encoding and the ranges of code points that are still open, each with the expression that
follows it. Ranges are kept relative to the bytes read so far, so most partial characters share a state. States and
their transitions never move, and every state can still end.
"""

cimport cython
from libc.math cimport log2
from libc.string cimport memcpy, memset
from libcpp.unordered_set cimport unordered_set

from oc_backend.core.lexer.runs cimport leading
from oc_backend.core.tokens.letters cimport (
    ALPHABET, LOWER, SIGN, UPPER, WIDE, WIDE_RANGES, first_letter, is_sign, wide_range,
)
from oc_backend.core.tokens.trie cimport BROKEN, byte_class, classes_of_kinds, is_within
from oc_backend.core.tokens.utf8 cimport (
    AFTER_SURROGATES, CONTINUATION_BITS, FIRST_CONTINUATION, FIRST_HIGH_SURROGATE, FIRST_LEAD, FIRST_LOW_SURROGATE,
    LAST_ASCII, LAST_LEAD, Lead, read_lead,
)
from oc_backend.grammar.counts cimport clamp_counts
from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport (
    CHARS, EITHER, NOTHING, REPEAT, SEQUENCE, STEPS, TEXT, CharRange, body_of, head_of, member_count, member_of, op_of,
    range_count, range_of, tail_of,
)
from oc_backend.grammar.facts cimport Move
from oc_backend.grammar.lengths cimport settle
from oc_backend.grammar.programs cimport load_program
from oc_backend.grammar.terminals cimport ANY_JSON, UTF8
from oc_backend.support.arena cimport allocate, keep
from oc_backend.support.bytesets cimport add_byte, fill_bytes
from oc_backend.support.interner cimport intern, interner_bytes
from oc_backend.support.locks cimport RELAXED, RELEASE, acquire, assert_held, atomic_store, store_size

# The short escapes of JSON, and what they stand for. `json.dumps` never writes the last.
cdef const char* ESCAPE_LETTERS = b'"\\bfnrt/'
cdef const char* ESCAPED = b'"\\\b\f\n\r\t/'

cdef enum:
    SHORT_ESCAPES = 8
    HEX_DIGITS = 4  # after \u
    HEX_BITS = 4
    LAST_CONTROL = 0x1F
    HEAD_INTS = 3  # in a StateKey, before its pieces
    MOVE_INTS = 3


cdef struct StateKey:
    int phase
    int encoding
    int need  # bytes or hex digits still to come
    int node  # where a whole code point has been read; else the Moves that are still open start here


cdef inline const StateKey* key_of(Lexicon lexicon, const PatternState* state) noexcept nogil:
    return <const StateKey*>sequence_of(&lexicon.keys, state.number)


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


cdef int aim(
    Lexicon lexicon, PatternState** slot, int phase, int encoding, int need, vector[Move]* pieces
) except -1 nogil:
    """Fill the slot with the state for these pieces, if there are any, and use them up.

    With no more bytes needed, there is one piece. A high surrogate's holds the complement of what follows its pair.
    """
    cdef int target
    if pieces.empty():
        return 0
    target = pieces[0][0].target
    if need:
        slot[0] = lexicon.state(phase, encoding, need, <int*>pieces.data(), MOVE_INTS * pieces.size())
    elif target < 0:
        target = ~target
        slot[0] = lexicon.state(IN_PAIR, encoding, 2, &target, 1)
    else:
        slot[0] = lexicon.state(AT_CHAR, encoding, 0, &target, 1)
    pieces.clear()
    return 0


cdef int read_leads(
    Lexicon lexicon, int encoding, int node, const vector[Move]* moves, PatternState** targets, uint64_t* leaves
) except -1 nogil:
    """Fill in the lead bytes. Those with a code point that does not loop back to the node add to `leaves`."""
    cdef vector[Move] pieces
    cdef Lead lead
    cdef int byte, whole, last_whole = NOTHING, last_need = 0
    if moves.empty() or moves.back().last <= LAST_ASCII:
        leaves[0] |= classes_of_kinds(WIDE)
        return 0
    for byte in range(FIRST_LEAD, LAST_LEAD + 1):
        lead = read_lead(byte)
        clip(moves, lead.first, lead.last, lead.base, &pieces)
        whole = NOTHING  # or where all of the lead's code points go
        if pieces.size() == 1 and pieces[0].last - pieces[0].first == lead.last - lead.first:
            whole = pieces[0].target
        if whole != node:
            leaves[0] |= byte_class(byte)
        if lead.last - lead.first + 1 != 1 << CONTINUATION_BITS * lead.need:  # It leads fewer than its neighbours.
            whole = NOTHING
        if whole != NOTHING and whole == last_whole and lead.need == last_need:
            targets[byte] = targets[byte - 1]
            pieces.clear()
        aim(lexicon, targets + byte, IN_SEQUENCE, encoding, lead.need, &pieces)
        last_whole, last_need = whole, lead.need
    return 0


cdef int read_quoted(
    Lexicon lexicon, int encoding, bint may_end, const vector[Move]* moves, PatternState** targets
) except -1 nogil:
    """In a JSON string, the quote ends it, and control characters, the quote and the backslash must be escaped."""
    cdef vector[Move] escaped
    memset(targets, 0, (LAST_CONTROL + 1) * sizeof(PatternState*))
    targets[<int>c"\\"] = NULL
    targets[<int>c'"'] = lexicon.state(AFTER_QUOTE, encoding, 0, NULL, 0) if may_end else NULL
    if encoding == ANY_JSON:
        escaped = moves[0]
    else:
        clip(moves, 0, LAST_CONTROL, 0, &escaped)
        clip(moves, c'"', c'"', 0, &escaped)
        clip(moves, c"\\", c"\\", 0, &escaped)
    return aim(lexicon, targets + <int>c"\\", AFTER_BACKSLASH, encoding, 1, &escaped)


cdef int read_letters(
    Lexicon lexicon, int encoding, const vector[Move]* moves, PatternState** targets, Transitions* onward
) except -1 nogil:
    """Note which kinds of characters the state takes. Signs matter only beside all wide letters."""
    cdef vector[Move] pieces
    cdef int kind, taken, i
    for kind in range(LOWER, UPPER + 1):
        taken = 0
        for i in range(ALPHABET):
            taken += targets[first_letter(kind) + i] != NULL
        onward.some_letters |= kind if taken else 0
        onward.all_letters |= kind if taken == ALPHABET else 0
    if moves.empty() or moves.back().last <= LAST_ASCII:
        return 0
    onward.some_letters |= WIDE
    for i in range(WIDE_RANGES):
        clip(moves, wide_range(i).first, wide_range(i).last, 0, &pieces)
        if pieces.size() != <size_t>i + 1 or pieces[i].target != pieces[0].target or (
            pieces[i].first != wide_range(i).first or pieces[i].last != wide_range(i).last
        ):
            return 0
    onward.all_letters |= WIDE | SIGN
    for i in range(c" ", c"~" + 1):
        if not targets[i] and is_sign(i):
            onward.all_letters &= ~SIGN
    onward.after_wide = lexicon.state(AT_CHAR, encoding, 0, &pieces[0].target, 1)
    return 0


cdef int read_char(
    Lexicon lexicon, PatternState* state, int node, PatternState** targets, Transitions* onward
) except -1 nogil:
    cdef Facts* facts = derive(lexicon.expressions, node)
    cdef vector[Move] moves
    cdef Move move
    cdef int i, byte, encoding = state.encoding
    cdef PatternState* target
    cdef uint64_t leaves = BROKEN
    cdef bint may_loop = False
    state.derivative_steps = facts.effort
    for i in range(facts.move_count):
        move = facts.moves[i]
        if lexicon.expressions.facts[move.target].live:
            moves.push_back(move)
            may_loop |= move.target == node
            if move.first <= LAST_ASCII:
                target = lexicon.state(AT_CHAR, encoding, 0, &move.target, 1)
                for byte in range(move.first, min(move.last, LAST_ASCII) + 1):
                    targets[byte] = target
    read_leads(lexicon, encoding, node, &moves, targets, &leaves)
    if encoding != UTF8:
        read_quoted(lexicon, encoding, facts.nullable != 0, &moves, targets)
    if may_loop:
        for byte in range(LAST_ASCII + 1):
            if targets[byte] != state:
                leaves |= byte_class(byte)
        onward.loops = ~leaves
    read_letters(lexicon, encoding, &moves, targets, onward)
    onward.run = leading(lexicon.expressions, node)
    if encoding != UTF8:
        for byte in b'\0\t\n\r"\\':
            onward.run.classes &= ~byte_class(byte)
    if onward.loops != onward.run.classes and is_within(onward.run.classes, onward.loops):
        onward.run = Run(onward.loops, UNBOUNDED, to_end=facts.shortest)
    return 0


cdef int read_escape(Lexicon lexicon, int encoding, vector[Move]* moves, PatternState** targets) except -1 nogil:
    cdef vector[Move] pieces
    cdef int i
    for i in range(SHORT_ESCAPES):
        clip(moves, ESCAPED[i], ESCAPED[i], 0, &pieces)
        aim(lexicon, targets + ESCAPE_LETTERS[i], AT_CHAR, encoding, 0, &pieces)
    if encoding == ANY_JSON:  # A free string: every code point leads to the same place.
        clip(moves, 0, FIRST_HIGH_SURROGATE - 1, 0, &pieces)
        pieces.push_back(Move(FIRST_HIGH_SURROGATE, FIRST_LOW_SURROGATE - 1, ~moves[0][0].target))
        clip(moves, AFTER_SURROGATES, 0xFFFF, 0, &pieces)
    else:  # the control characters that have no short escape
        clip(moves, 0, 7, 0, &pieces)
        clip(moves, 0x0B, 0x0B, 0, &pieces)
        clip(moves, 0x0E, LAST_CONTROL, 0, &pieces)
    return aim(lexicon, targets + <int>c"u", IN_HEX, encoding, HEX_DIGITS, &pieces)


cdef int read_digit(Lexicon lexicon, const StateKey* key, vector[Move]* moves, PatternState** targets) except -1 nogil:
    """Narrow the open ranges by one continuation byte, or by one hex digit of an escape."""
    cdef bint is_hex = key.phase == IN_HEX
    cdef int bits = HEX_BITS if is_hex else CONTINUATION_BITS, size = 1 << (bits * (key.need - 1)), digit, byte
    cdef vector[Move] pieces
    if not is_hex and moves.size() == 1 and moves[0][0].first == 0 and moves[0][0].last == (size << bits) - 1:
        pieces.push_back(Move(0, size - 1, moves[0][0].target))  # As is usual, every byte leads to one state.
        aim(lexicon, targets + <int>FIRST_CONTINUATION, key.phase, key.encoding, key.need - 1, &pieces)
        for digit in range(1 << bits):
            targets[FIRST_CONTINUATION + digit] = targets[<int>FIRST_CONTINUATION]
        return 0
    for digit in range(1 << bits):
        byte = FIRST_CONTINUATION + digit
        if is_hex:
            byte = c"0" + digit if digit < 10 else c"a" + digit - 10
        clip(moves, digit * size, (digit + 1) * size - 1, digit * size, &pieces)
        aim(lexicon, targets + byte, key.phase, key.encoding, key.need - 1, &pieces)
        if is_hex and digit >= 10 and key.encoding == ANY_JSON:
            targets[c"A" + digit - 10] = targets[byte]
    return 0


cdef int find_targets(
    Lexicon lexicon, PatternState* state, PatternState** targets, Transitions* onward
) except -1 nogil:
    cdef const int* ints = <const int*>key_of(lexicon, state)
    cdef vector[Move] moves
    cdef StateKey key
    if state.phase == AFTER_QUOTE:
        return 0
    key = key_of(lexicon, state)[0]  # A copy, as new states may move the keys.
    if key.phase == BEFORE_QUOTE:
        targets[<int>c'"'] = lexicon.state(AT_CHAR, key.encoding, 0, &key.node, 1)
    elif key.phase == AT_CHAR:
        read_char(lexicon, state, key.node, targets, onward)
    elif key.phase == IN_PAIR and key.need == 2:
        targets[<int>c"\\"] = lexicon.state(IN_PAIR, key.encoding, 1, &key.node, 1)
    elif key.phase == IN_PAIR:
        moves.push_back(Move(FIRST_LOW_SURROGATE, AFTER_SURROGATES - 1, key.node))
        aim(lexicon, targets + <int>c"u", IN_HEX, key.encoding, HEX_DIGITS, &moves)
    else:
        moves.assign(<Move*>(ints + HEAD_INTS), <Move*>(ints + length_of(&lexicon.keys, state.number)))
        if key.phase == AFTER_BACKSLASH:
            read_escape(lexicon, key.encoding, &moves, targets)
        else:
            read_digit(lexicon, &key, &moves, targets)
    return 0


cdef inline void find_span(const PatternState* state, int* first, int* end) noexcept nogil:
    """The bytes outside of which a state that has been derived has no target. Within a word, they are few."""
    cdef const Facts* facts = state.options[0] if state.phase == AT_CHAR else NULL
    first[0], end[0] = 0, 256
    if facts != NULL and facts.move_count > 0 and facts.moves[facts.move_count - 1].last <= LAST_ASCII:
        first[0], end[0] = facts.moves[0].first, facts.moves[facts.move_count - 1].last + 1
        if state.encoding != UTF8:
            first[0], end[0] = min(first[0], <int>c'"'), max(end[0], <int>c"\\" + 1)


cdef Transitions* make_transitions(Lexicon lexicon, PatternState* state) except NULL nogil:
    cdef PatternState* targets[256]
    cdef PatternState* distinct[257]
    cdef Transitions built
    cdef Transitions* kept
    cdef int byte, count = 1, at = 0, loops = 0, first, end
    memset(targets, 0, sizeof(targets))
    memset(&built, 0, sizeof(built))
    find_targets(lexicon, state, targets, &built)
    distinct[0] = NULL
    find_span(state, &first, &end)
    for byte in range(first, end):
        if not targets[byte]:
            continue
        if distinct[at] != targets[byte]:  # Put it at the end, so that the search for it stops.
            distinct[count], at = targets[byte], 1
            while distinct[at] != targets[byte]:
                at += 1
            count += at == count
        built.choice[byte] = at
        loops += targets[byte] == state
        add_byte(&built.bytes_, byte)
    built.loop_bits = log2(loops) if loops > 1 else 0
    kept = <Transitions*>allocate(&lexicon.arena, sizeof(Transitions) + count * sizeof(PatternState*))
    kept[0] = built
    memcpy(<PatternState**>kept.targets, distinct, count * sizeof(PatternState*))
    return kept


cdef int find_alphabet(Expressions store, int root, ByteSet* alphabet) except -1:
    cdef vector[int] pending = vector[int](1, root)
    cdef unordered_set[int] seen
    cdef CharRange chars
    cdef int node, op, i, byte, last
    fill_bytes(alphabet, False)
    while not pending.empty():
        node = pending.back()
        pending.pop_back()
        if not seen.insert(node).second:
            continue
        op = op_of(store, node)
        if op == CHARS:
            for i in range(range_count(store, node)):
                chars = range_of(store, node, i)
                last = chars.last if chars.last <= LAST_ASCII else 0xFF
                for byte in range(min(chars.first, LAST_ASCII + 1), last + 1):
                    add_byte(alphabet, byte)
        elif op == STEPS:
            for byte in range(c".", c"9" + 1):
                add_byte(alphabet, byte)
        elif op == SEQUENCE:
            pending.push_back(head_of(store, node))
            pending.push_back(tail_of(store, node))
        elif op == EITHER:
            for i in range(member_count(store, node)):
                pending.push_back(member_of(store, node, i))
        elif op == REPEAT:
            pending.push_back(body_of(store, node))
        elif op != TEXT:
            fill_bytes(alphabet, True)
            break
    return 0


@cython.final
cdef class Lexicon:
    """Every pattern state of one generation of shared tables."""

    def __cinit__(self, limits):
        self.expressions = Expressions()
        self.loaded = {}
        self.findings = {}
        self.limits = limits

    cdef int load(self, Pattern lexeme, LoadedPattern* pattern) except -1:
        """Fill in the pattern of a lexeme, and return its number."""
        cdef int node, encoding
        cdef Facts* facts
        index = self.loaded.get(lexeme)
        if index is not None:
            pattern[0] = self.patterns[index]
            return index
        memset(pattern, 0, sizeof(LoadedPattern))
        expression, encoding = lexeme.expression, lexeme.encoding
        pattern.least, pattern.most = lexeme.least, lexeme.most
        acquire(&self.lock)
        try:
            node = load_program(self.expressions, expression)
            if encoding != UTF8:
                node = self.expressions.loosen(node, &pattern.least, &pattern.most)
            if self.expressions.facts[node].opaque or pattern.least:  # It may be explored, which can take a while.
                with nogil:
                    node = settle(self.expressions, node, &pattern.least, &pattern.most, &pattern.work, self.limits)
            else:
                node = settle(self.expressions, node, &pattern.least, &pattern.most, &pattern.work, self.limits)
            facts = self.expressions.facts[node]
            if encoding == UTF8:
                find_alphabet(self.expressions, node, &pattern.alphabet)
                pattern.nullable = facts.nullable and not pattern.least
            if node != NOTHING and (
                encoding != UTF8 or not pattern.nullable or has_more(self.expressions, node, pattern.most)
            ):
                pattern.state = self.state(AT_CHAR if encoding == UTF8 else BEFORE_QUOTE, encoding, 0, &node, 1)
            self.key_bytes += len(expression) + 300
        finally:
            self.measure()
            self.lock.unlock()
        self.patterns.push_back(pattern[0])
        index = self.loaded[lexeme] = self.patterns.size() - 1
        return index

    cdef Transitions* grow(self, PatternState* state) except NULL nogil:
        """The state's transitions, which another thread may have made meanwhile."""
        acquire(&self.lock)
        try:
            if not state.transitions:
                atomic_store(<void**>&state.transitions, make_transitions(self, state), RELEASE)
            return state.transitions
        finally:
            self.measure()
            self.lock.unlock()

    cdef PatternState* state(self, int phase, int encoding, int need, const int* pieces, int length) except NULL nogil:
        """The state with this key. `pieces` is one node, or else (first, last, node) for each range."""
        cdef vector[Facts*] options
        cdef PatternState* state
        cdef Facts* facts
        cdef int number, node, i
        assert_held(&self.lock)
        self.key.resize(HEAD_INTS)
        self.key[0], self.key[1], self.key[2] = phase, encoding, need
        self.key.insert(self.key.end(), pieces, pieces + length)
        number = intern(&self.keys, self.key.data(), self.key.size())
        if <size_t>number < self.states.size():
            return self.states[number]
        for i in range(1 if length == 1 else length // MOVE_INTS):
            node = pieces[0] if length == 1 else (<const Move*>pieces)[i].target
            facts = self.expressions.facts[max(node, ~node)]
            if options.empty() or options.back() != facts:
                options.push_back(facts)
        state = <PatternState*>allocate(&self.arena, sizeof(PatternState))
        state.options = <Facts**>keep(&self.arena, options.data(), options.size() * sizeof(Facts*))
        state.option_count, state.number, state.phase, state.encoding = options.size(), number, phase, encoding
        state.accepting = phase == AFTER_QUOTE or (phase == AT_CHAR and encoding == UTF8 and options[0].nullable != 0)
        self.states.push_back(state)
        return state

    cdef PatternState* clamp(self, PatternState* state, int count) except NULL nogil:
        """A state that fewer than `count` bytes cannot tell from this one: its larger counts are dropped.

        `count` is the same throughout a generation.
        """
        cdef PatternState* clamped = <PatternState*>atomic_load(<void**>&state.clamped, ACQUIRE)
        cdef int node
        if clamped:
            return clamped
        if state.phase != AT_CHAR or state.options[0].opaque or not state.options[0].counted:
            return state
        acquire(&self.lock)
        try:
            node = clamp_counts(self.expressions, key_of(self, state).node, count)
            clamped = self.state(AT_CHAR, state.encoding, 0, &node, 1)
        finally:
            self.lock.unlock()
        atomic_store(<void**>&state.clamped, clamped, RELEASE)
        return clamped

    cdef void measure(self) noexcept nogil:
        cdef size_t size = self.expressions.nbytes() + interner_bytes(&self.keys) + self.arena.nbytes + self.key_bytes
        store_size(&self.nbytes, size, RELAXED)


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
