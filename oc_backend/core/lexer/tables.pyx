"""The part of a mask that depends on a pattern's state alone, computed on first use and shared by all constraints.

A table belongs to a state and a node of a token trie. It holds the tokens below the node that stay inside the lexeme,
and tries of what the others have left when it ends. Length bounds are cut down to what one token can notice, so that a
long string meets the same few tables again. Tables never move, and live as long as their generation.
"""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from oc_backend.core.lexer.lexemes cimport AS_TEXT, CHAR, DONE, Row, count_down, row_of, target_of
from oc_backend.core.tokens.parts cimport clear_bit, pack, set_bit, unpack
from oc_backend.core.lexer.runs cimport Run
from oc_backend.core.tokens.slices cimport NARROW, QUOTED, is_covered
from oc_backend.core.tokens.trie cimport byte_class, child_of, labels_of
from oc_backend.grammar.expressions cimport Facts
from oc_backend.grammar.lengths cimport fits
from oc_backend.support.storage cimport (
    ACQUIRE, RELEASE, UNBOUNDED, acquire, add_byte, allocate, atomic_load, atomic_store, fill_bytes, find, has_byte,
    intern, interner_bytes, keep, mix, next_byte, sequence_of,
)

cdef enum:
    AMPLE_BITS = 32  # no side memory holds 2 ** 32 values
    AMPLE_CHARS = 8  # of a slice, which has the 20 last letters at least
    MOST_LETTERS = 12  # in a subtree that `takes_letters` may vouch for
    MANY_LEAVERS = 1500  # past this, an exit is the trie's own node and not a copy of its tokens

cdef uint64_t LETTERS = byte_class(c"a") | byte_class(c"z") | byte_class(c"A") | byte_class(c"Z")


cdef struct Spot:
    # Where a walk stands in the lexeme.
    State* state
    int least
    int most
    int chars


cdef int rest_of(const State* state, int least) noexcept nogil:
    """The fewest code points, from `least` up, in which the state can end."""
    cdef int best = UNBOUNDED if state.option_count else 0, i, length
    cdef const Facts* facts
    for i in range(state.option_count):
        facts = state.options[i]
        length = max(least, facts.shortest)
        if length <= facts.longest:
            while facts.lengths and not fits(facts, length, length):
                length += 1
            best = min(best, length)
    return best


cdef inline int is_ample(Tables self, const State* state, int least, int most) except -1 nogil:
    cdef const Facts* facts = state.options[0]
    if most == UNBOUNDED:
        return facts.longest == UNBOUNDED or (facts.room >= AMPLE_BITS and not least)
    return row_of(self.lexicon, <State*>state).loop_bits * (most - facts.shortest) >= AMPLE_BITS


cdef int measure(Tables self, const Node* node, int count, const Spot* spot) except -1 nogil:
    cdef int rest = min(rest_of(spot.state, spot.least), UNBOUNDED // 2), i, at, extra, need
    cdef int shortest = spot.state.options[0].shortest if count > node.own else rest
    cdef const uint8_t* end
    if spot.chars + rest + node.height <= self.table.free_need:
        return 0
    for i in range(count):
        extra = node.entries[i].length - node.depth
        if spot.chars + max(rest, extra + shortest) > self.table.free_need:
            end = self.tokens.data + self.tokens.starts[node.entries[i].token + 1]
            for at in range(node.entries[i].length - node.depth):
                extra -= (end[-1 - at] & 0xC0) == 0x80
            need = spot.chars + max(rest, extra + shortest)
            self.needs.push_back(Need(need, node.entries[i].token))
            self.table.longest_need = max(self.table.longest_need, need)
    return 0


cdef inline int take(Tables self, const Node* node, int count, const Spot* spot) except -1 nogil:
    """Add the node's first entries as inside tokens. Those below the node are all of the same sort."""
    cdef vector[uint32_t]* ids = &self.inside
    cdef int i
    if self.variant or spot.least:
        if self.variant & SORTED and spot.state.phase == DONE:
            ids = &self.ended
        elif self.variant & SORTED and not is_ample(self, spot.state, spot.least, spot.most):
            ids = &self.scarce
        for i in range(spot.state.option_count if spot.least else 0):
            self.table.endless &= spot.state.options[i].longest == UNBOUNDED and (
                spot.state.options[i].gapless or not self.variant & MEASURED
            )
        if self.variant & MEASURED:
            measure(self, node, count, spot)
    for i in range(count):
        ids.push_back(node.entries[i].token)
    return 0


cdef int leave(Tables self, const Node* node) except -1 nogil:
    """The node's tokens are not inside, so each leaves the lexeme wherever it could have ended on the way."""
    cdef int i, depth
    for depth in self.ends:
        for i in range(node.total):
            self.leaving.push_back(Entry(node.entries[i].token, node.entries[i].length - depth))
    return 0


cdef int count_leavers(Tables self, const Node* node, const Row* row) noexcept nogil:
    cdef int i, count = 0
    for i in range(node.count):
        if not row.choice[labels_of(node)[i]] and has_byte(&self.follow, labels_of(node)[i]):
            count += node.children[i].total
    return count


cdef int takes_letters(Tables self, State* state, int count) except -1 nogil:
    """Whether any `count` ASCII letters keep the state alive. If so, it can then end within `state.slack` more."""
    cdef const Row* row
    cdef State* target
    cdef State* last = NULL
    cdef int letter
    state.slack = max(state.slack, state.options[0].shortest)
    if count <= state.safe or 0 < state.unsafe <= count:
        return count <= state.safe
    row = row_of(self.lexicon, state)
    for letter in range(52):
        target = target_of(row, c"a" + letter if letter < 26 else c"A" + letter - 26)
        if not target or (target != last and not takes_letters(self, target, count - 1)):
            state.unsafe = count
            return False
        state.slack, last = max(state.slack, target.slack), target
    state.safe = max(state.safe, <uint8_t>count)
    return True


cdef inline int is_all_inside(Tables self, const Node* node, const Spot* spot, const Row* row) except -1 nogil:
    """Whether the classes of the bytes below the node show that its tokens all stay inside, and are of one sort."""
    cdef int room
    if not node.classes & ~row.loops:
        if spot.most == UNBOUNDED:
            return True
        return spot.most - node.height >= spot.state.options[0].shortest and (
            not self.variant & SORTED or is_ample(self, spot.state, 0, spot.most - node.height)
        )
    room = self.table.free_need - spot.chars if self.variant & MEASURED else spot.most
    if spot.least or self.variant & SORTED:
        return False
    if not node.classes & ~row.run.classes and node.height <= row.run.length and (
        spot.most == UNBOUNDED and not self.variant & MEASURED
    ):
        return True
    return (
        not node.classes & ~LETTERS and node.height <= MOST_LETTERS and takes_letters(self, spot.state, node.height)
        and spot.state.slack <= room - node.height
    )


cdef bint may_follow(Tables self, const State* state, int variant, uint64_t classes) noexcept nogil:
    """Whether a run could be the end of its lexeme, and a byte of these classes come next."""
    cdef ByteSet follow
    cdef int byte
    if state.encoding != AS_TEXT:
        return False
    memcpy(&follow, sequence_of(&self.follows, variant >> FOLLOW), sizeof(ByteSet))
    byte = next_byte(&follow, 0)
    while byte < 256 and not byte_class(byte) & classes:
        byte = next_byte(&follow, byte + 1)
    return byte < 256


cdef Slice* slice_at(Tables self, const State* state, const Node* node, int variant) except? NULL nogil:
    cdef uint64_t classes = state.row.run.classes
    cdef int place = 0 if state.encoding == AS_TEXT else QUOTED
    if not state.options[0].wide and not may_follow(self, state, variant, classes | self.slices.wide_classes):
        place |= NARROW
    return self.slices.get(node, classes, place)


cdef Slice* slice_for(Tables self, State* state, Node* node, int least, int most, int variant) except? NULL nogil:
    """A slice of which the state takes exactly the tokens that are short enough."""
    cdef const Run* run = &row_of(self.lexicon, state).run
    cdef bint fits_alike = run.closed or most == UNBOUNDED
    if run.length != UNBOUNDED:
        fits_alike = run.closed and not variant & SORTED and not least
    if node != self.tokens.root or variant & MEASURED or not fits_alike or state.phase != CHAR:
        return NULL
    if min(run.length, most) < self.tokens.height and not run.tail and may_follow(self, state, variant, run.classes):
        return NULL  # A longer token could go on in the next lexeme.
    return slice_at(self, state, node, variant)


cdef int slice_spaced(Tables self, const Spot* spot, const Row* row) except -1 nogil:
    """Sort the tokens that start with a space and then a run, if the state after the space has a slice."""
    if spot.least or spot.most != UNBOUNDED or self.variant & (SORTED | MEASURED) or row.run.length < self.space.height:
        return 0
    self.spaced = slice_at(self, spot.state, self.space, self.variant)
    if self.spaced and self.spaced.mixed.count:
        walk(self, self.spaced.mixed.children, spot, row, False)
    return 0


cdef int add_slice(
    Tables self, const Slice* slice_, int fewest, int most, vector[uint32_t]* ids, Part* part
) except -1 nogil:
    """Make a part of these tokens, and of the slice's that have over `fewest` and at most `most` code points."""
    cdef const uint32_t* upper = self.slices.shorter(most)
    cdef const uint32_t* lower = self.slices.shorter(fewest)
    cdef int words = self.tokens.words, i
    cdef uint32_t* row = <uint32_t*>allocate(&self.arena, words * sizeof(uint32_t))
    cdef uint32_t token, some = 0
    for i in range(words):
        row[i] = slice_.row[i] & upper[i] & ~lower[i]
        some |= row[i]
    for token in ids[0]:
        set_bit(row, token)
    part[0] = Part(row, ids.size() + (some != 0), True)
    return 0


cdef int walk(Tables self, Node* node, const Spot* spot, const Row* row, bint first) except -1 nogil:
    """Sort the tokens below a node that the lexeme has reached."""
    cdef const Row* onward
    cdef const uint8_t* labels = labels_of(node)
    cdef size_t leaving = self.leaving.size()
    cdef bint may_end = spot.state.accepting and not spot.least and not first, ends_here
    cdef const Slice* slice_ = self.spaced if node == self.space else self.slice_ if node == self.tokens.root else NULL
    cdef Node* child
    cdef Spot after
    cdef int i
    if may_end and node.total > MANY_LEAVERS and count_leavers(self, node, row) > MANY_LEAVERS:
        self.exits.push_back(node)
        self.table.exit_need, may_end = max(self.table.exit_need, spot.chars), False
    for i in range(node.count):
        if slice_ and is_covered(slice_, labels[i]):
            continue
        child, ends_here = node.children + i, may_end and has_byte(&self.follow, labels[i])
        if ends_here:
            self.ends.push_back(node.depth)
        after = Spot(target_of(row, labels[i]), spot.least, spot.most, spot.chars)
        if after.state and count_down(spot.state, after.state, &after.least, &after.most) and not (
            first and after.state.phase == DONE and self.variant & SHUT
        ):
            after.chars += spot.state.phase == CHAR and after.state.phase != DONE
            onward = row_of(self.lexicon, after.state) if child.count else NULL
            if not onward or (after.state.phase == CHAR and is_all_inside(self, child, &after, onward)):
                take(self, child, child.total, &after)
            else:
                if child == self.space and after.state.phase == CHAR:
                    slice_spaced(self, &after, onward)
                if child.own:
                    take(self, child, child.own, &after)
                walk(self, child, &after, onward, False)
        elif not self.ends.empty():
            leave(self, child)
        if ends_here:
            self.ends.pop_back()
    if may_end and self.leaving.size() > leaving:
        self.table.exit_need = max(self.table.exit_need, spot.chars)
    return 0


cdef Node* remainder_trie(Tables self) except NULL nogil:
    """Many states let the same tokens out. They share one trie, and so the tables of whatever comes next."""
    cdef uint64_t[2] digest = [0, 1]
    cdef uint64_t word
    cdef Entry entry
    cdef Node* node
    cdef int number
    for entry in self.leaving:
        word = <uint64_t>entry.token << 32 | entry.length
        digest[0], digest[1] = mix(digest[0], word), mix(word, digest[1])
    number = find(&self.remainder_keys, <int*>digest, 4)
    if number >= 0:
        return self.remainders[number]
    node = self.tokens.build(&self.arena, &self.leaving)
    self.remainders.push_back(node)
    intern(&self.remainder_keys, <int*>digest, 4)
    return node


cdef Table* build(Tables self, State* state, Node* node, int least, int most, int variant) except NULL nogil:
    cdef Table* table = <Table*>allocate(&self.arena, sizeof(Table))
    cdef Spot spot = Spot(state, least, most, 0)
    cdef int words = self.tokens.words, i, at
    cdef Slice* slice_ = slice_for(self, state, node, least, most, variant)
    cdef int fitting = 0, ample = 0
    self.table, self.variant, table.endless = table, variant, True
    table.longest_need = table.free_need = max(variant >> FREE_NEED & 127, least)
    memcpy(&self.follow, sequence_of(&self.follows, variant >> FOLLOW), sizeof(ByteSet))
    self.inside.clear()
    self.scarce.clear()
    self.ended.clear()
    self.needs.clear()
    self.leaving.clear()
    self.exits.clear()
    self.ends.clear()
    self.slice_ = slice_
    self.spaced = NULL
    walk(self, node, &spot, row_of(self.lexicon, state), True)
    if slice_:
        walk(self, slice_.mixed, &spot, state.row, True)
        ample = fitting = min(most if most == UNBOUNDED else most - state.row.run.tail, state.row.run.length)
        ample -= AMPLE_CHARS if variant & SORTED and most != UNBOUNDED else 0
        add_slice(self, slice_, 0, ample, &self.inside, &table.inside)
    elif self.spaced:
        add_slice(self, self.spaced, 0, UNBOUNDED, &self.inside, &table.inside)
    else:
        pack(&self.arena, self.inside.data(), self.inside.size(), words, &table.inside)
    if slice_ and self.spaced:
        for i in range(words):
            (<uint32_t*>table.inside.data)[i] |= self.spaced.row[i]
        table.inside.count += 1
    if ample < min(fitting, self.tokens.height):
        add_slice(self, slice_, ample, fitting, &self.scarce, &table.scarce)
    else:
        pack(&self.arena, self.scarce.data(), self.scarce.size(), words, &table.scarce)
    pack(&self.arena, self.ended.data(), self.ended.size(), words, &table.ended)
    if not self.needs.empty():
        table.needs = <Need*>keep(&self.arena, self.needs.data(), self.needs.size() * sizeof(Need))
        table.need_count = self.needs.size()
    if not self.leaving.empty():
        self.exits.push_back(remainder_trie(self))
    table.exits, table.exit_count = <Exit*>allocate(&self.arena, self.exits.size() * sizeof(Exit)), self.exits.size()
    for i in range(table.exit_count):
        table.exits[i].node = self.exits[i]
        for at in range(self.exits[i].count):
            add_byte(&table.exits[i].bytes_, labels_of(self.exits[i])[at])
    table.longest_need = max(table.longest_need, table.exit_need)
    return table


cdef Table* shorten(Tables self, const Table* whole, int most) except NULL nogil:
    """A measured table less the tokens that need more than `most`. Its exits all fit."""
    cdef Table* table = <Table*>keep(&self.arena, whole, sizeof(Table))
    cdef int words = self.tokens.words, dropped = 0, i
    cdef uint32_t* row
    self.scarce.assign(words, 0)
    row = self.scarce.data()
    if whole.inside.dense:
        memcpy(row, whole.inside.data, words * sizeof(uint32_t))
    else:
        for i in range(whole.inside.count):
            set_bit(row, whole.inside.data[i])
    for i in range(whole.need_count):
        if whole.needs[i].length > most:
            clear_bit(row, whole.needs[i].token)
            dropped += 1
    table.inside = Part(row, whole.inside.count - dropped, True)
    if whole.inside.dense:
        table.inside.data = <uint32_t*>keep(&self.arena, row, words * sizeof(uint32_t))
    else:
        self.inside.clear()
        unpack(&table.inside, words, &self.inside)
        pack(&self.arena, self.inside.data(), self.inside.size(), words, &table.inside)
    return table


cdef Table* stored(
    Tables self, State* state, Node* node, int least, int most, int variant, const Table* whole
) except NULL nogil:
    cdef int[6] key
    cdef Table* table
    cdef int number
    memcpy(key, &node, sizeof(node))
    key[2], key[3], key[4], key[5] = state.number, least, most, variant
    number = find(&self.keys, key, 6)
    if number >= 0:
        return self.tables[number]
    table = shorten(self, whole, most) if whole else build(self, state, node, least, most, variant)
    self.tables.push_back(table)
    intern(&self.keys, key, 6)
    self.own_bytes = self.arena.nbytes + self.slices.arena.nbytes + 2 * interner_bytes(&self.keys)
    return table


cdef Table* bounded(Tables self, State* state, Node* node, int least, int most, int variant) except NULL nogil:
    cdef int beyond = self.tokens.height + 1, direct = variant
    cdef Table* whole
    if most != UNBOUNDED and slice_for(self, state, node, least, most, variant):
        if state.row.run.alone and most >= beyond + AMPLE_CHARS:
            most = UNBOUNDED  # No token is long enough to notice the bound.
        elif most < beyond + AMPLE_CHARS:
            return stored(self, state, node, least, most, variant, NULL)
    if most != UNBOUNDED:
        variant |= MEASURED | (12 if most < 32 else 32 if most < 96 else 96) << FREE_NEED
    if least > beyond and not variant & SORTED:
        whole = stored(self, state, node, beyond, UNBOUNDED, variant, NULL)
        if whole.endless and (most == UNBOUNDED or most >= whole.longest_need):
            return whole
    if most == UNBOUNDED:
        state = state if least or variant & SORTED else self.lexicon.clamp(state, beyond)
        return stored(self, state, node, least, most, variant, NULL)
    if most < variant >> FREE_NEED & 127:
        return stored(self, state, node, least, most, direct, NULL)
    whole = stored(self, state, node, least, UNBOUNDED, variant & ~SORTED, NULL)
    if variant & SORTED:  # A lower bound only makes more tokens scarce, which is safe.
        most = min(most, whole.longest_need + AMPLE_BITS)
    elif most >= whole.longest_need:
        return whole
    elif most >= max(whole.free_need, whole.exit_need):
        return stored(self, state, node, least, most, variant, whole)
    return stored(self, state, node, least, most, direct, NULL)


@cython.final
cdef class Tables:
    """One generation of everything that constraints share. `tokens` is None where no vocabulary is needed."""

    def __cinit__(self, Tokens tokens, limits):
        self.tokens = tokens
        self.lexicon = Lexicon(limits)
        self.slices = Slices(tokens)
        self.space = child_of(tokens.root, c" ") if tokens is not None else NULL
        fill_bytes(&self.follow, True)
        self.follow_variant(&self.follow)

    cdef Table* get(self, State* state, Node* node, int least, int most, int variant) except NULL nogil:
        cdef bint usual = node == self.tokens.root and not least and most == UNBOUNDED and not variant
        cdef Table* table = <Table*>atomic_load(&state.table, ACQUIRE) if usual else NULL
        if table:
            return table
        acquire(&self.lock)
        try:
            table = bounded(self, state, node, least, most, variant)
        finally:
            self.lock.unlock()
        if usual:
            atomic_store(&state.table, table, RELEASE)
        return table

    cdef int follow_variant(self, const ByteSet* follow) except -1 nogil:
        """The variant whose exits start with one of these bytes. It costs less to build, and is shared less."""
        cdef int number
        acquire(&self.lock)
        try:
            number = intern(&self.follows, <const int*>follow, sizeof(ByteSet) // sizeof(int))
        finally:
            self.lock.unlock()
        return number << FOLLOW if number < 1 << (31 - FOLLOW) else 0

    cdef size_t size(self) noexcept nogil:
        return self.own_bytes + self.lexicon.nbytes + self.program_bytes

    @property
    def nbytes(self):
        """What the generation has grown to, with what its constraints have built on first use."""
        return self.size()
