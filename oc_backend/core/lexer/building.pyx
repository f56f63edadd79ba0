"""Builds a table, by walking a token trie and a pattern's automaton together.

Two shortcuts spare most of the walk. A subtree whose bytes all keep the lexeme going is taken whole. And where the
pattern starts with a run of some byte classes, a slice of the vocabulary stands for all tokens made of those.

`Tables.building` is held throughout, but for `slice_for` and `shares_space`, which touch nothing of the table being
built.
"""

cimport cython
from libc.stdint cimport uint64_t, uint8_t

from oc_backend.core.lexer.lexemes cimport (
    AFTER_QUOTE, AT_CHAR, Notes, PatternState, Transitions, count_down, shortest_rest, target_of, transitions_of,
)
from oc_backend.core.lexer.runs cimport Run
from oc_backend.core.lexer.table cimport Exit
from oc_backend.core.tokens.parts cimport Part, add_part, clear_bit, pack, set_bit, unpack
from oc_backend.core.tokens.slices cimport SliceKey, is_covered
from oc_backend.core.tokens.trie cimport (
    byte_class, child_of, copy_without, first_bytes, is_within, labels_of, last_bytes,
)
from oc_backend.core.tokens.utf8 cimport count_chars
from oc_backend.grammar.facts cimport Facts
from oc_backend.grammar.terminals cimport UTF8
from oc_backend.support.arena cimport allocate, keep
from oc_backend.support.bytesets cimport NO_BYTE, has_byte, next_byte
from oc_backend.support.integers cimport UNBOUNDED, mix
from oc_backend.support.interner cimport find, intern
from oc_backend.support.locks cimport recall, remember

cdef enum:
    MOST_LETTERS = 12  # in a subtree that `takes_letters` may vouch for
    MANY_LEAVERS = 1500  # past this, an exit is the trie's own node and not a copy of its tokens
    # It may explore so many states that no token has led to, and one more for every so many tokens found inside.
    FREE_STATES = 64
    TOKENS_PER_STATE = 100
    MOST_LEAVERS = 40_000  # Past this, a table gives up on its exits.
    ALPHABET = 26
    SHORT_TOKEN = 12  # code points; few tokens have more

cdef enum:  # A node of the trie is one unit of work.
    STATE_WORK = 100  # and so much for each step of its derivative:
    EFFORT_WORK = 2
    LEAVER_WORK = 20

cdef uint64_t LETTERS = byte_class(c"a") | byte_class(c"z") | byte_class(c"A") | byte_class(c"Z")


cdef struct Spot:
    # Where a walk stands in the lexeme.
    PatternState* state
    int least
    int most
    int chars  # code points started since the walk began


cdef inline bint is_space(TableBuilder self, const Node* node) noexcept nogil:
    """Whether it is that child of the root, or of a copy of the root."""
    return self.space and node.children == self.space.children


cdef int refuse(TableBuilder self) except -1 with gil:
    raise self.lexicon.limits.exceeded("step_work", hint="Simplify the pattern, or nest fewer counted repeats")


cdef inline int count_work(TableBuilder self, size_t work) except -1 nogil:
    self.work += work
    return refuse(self) if self.work > self.most_work else 0


cdef inline const Transitions* visit(TableBuilder self, PatternState* state) except NULL nogil:
    """A state's transitions. Each build pays for them once, whether they are new or not."""
    cdef const Transitions* onward = transitions_of(self.lexicon, state)
    if state.notes.build != self.number:
        state.notes = Notes(self.number, 0, 0, 0)
        count_work(self, STATE_WORK + (EFFORT_WORK * state.options[0].effort if state.phase == AT_CHAR else 0))
    return onward


cdef inline int is_inexhaustible(TableBuilder self, PatternState* state, int least, int most) except -1 nogil:
    cdef const Facts* facts = state.options[0]
    if most == UNBOUNDED:
        return facts.longest == UNBOUNDED or (facts.room >= INEXHAUSTIBLE_BITS and not least)
    return visit(self, state).loop_bits * (most - facts.shortest) >= INEXHAUSTIBLE_BITS


cdef int measure(TableBuilder self, const Node* node, int count, const Spot* spot) except -1 nogil:
    """List the needs of the node's first entries. Those below the node only loop back to the spot's state."""
    cdef int rest = min(shortest_rest(spot.state, spot.least), UNBOUNDED // 2), i, below, need
    cdef int shortest = spot.state.options[0].shortest if count > node.own else rest
    cdef Entry entry
    if spot.chars + rest + node.height <= self.table.free_need:
        return 0
    for i in range(count):
        entry = node.entries[i]
        below = entry.length - node.depth
        if spot.chars + max(rest, below + shortest) > self.table.free_need:
            need = spot.chars + max(rest, count_chars(last_bytes(self.tokens, entry.token, below), below) + shortest)
            self.needs.push_back(Need(need, entry.token))
            self.table.longest_need = max(self.table.longest_need, need)
    return 0


cdef inline int take(TableBuilder self, const Node* node, int count, const Spot* spot) except -1 nogil:
    """Add the node's first entries as inside tokens. Those below the node are all of the same sort."""
    cdef vector[uint32_t]* ids = &self.inside
    cdef const Facts* option
    cdef int i
    if self.key.sorts:
        if spot.state.phase == AFTER_QUOTE:
            ids = &self.ended
        elif not is_inexhaustible(self, spot.state, spot.least, spot.most):
            ids = &self.exhaustible
    for i in range(spot.state.option_count if spot.least else 0):
        option = spot.state.options[i]
        self.table.endless &= option.longest == UNBOUNDED and (option.gapless or not self.key.free_need)
    if self.key.free_need:
        measure(self, node, count, spot)
    self.work += count // 4
    for i in range(count):
        ids.push_back(node.entries[i].token)
    return 0


cdef int leave(TableBuilder self, const Node* node) except -1 nogil:
    """The node's tokens are not inside, so each leaves the lexeme wherever it could have ended on the way."""
    cdef int i, depth
    for depth in self.ends:
        if self.leaving.size() > MOST_LEAVERS:
            break
        count_work(self, LEAVER_WORK * node.total)
        for i in range(node.total):
            self.leaving.push_back(Entry(node.entries[i].token, node.entries[i].length - depth))
    return 0


cdef int count_leavers(TableBuilder self, const Node* node, const Transitions* onward) noexcept nogil:
    cdef int i, count = 0
    for i in range(node.count):
        if not target_of(onward, labels_of(node)[i]) and has_byte(self.key.follow, labels_of(node)[i]):
            count += node.children[i].total
    return count


cdef int takes_letters(TableBuilder self, PatternState* state, int count) except -1 nogil:
    """Whether any `count` ASCII letters are known to keep the state alive. If so, it can then end within its `slack`.
    """
    cdef const Transitions* onward
    cdef Notes* known = &state.notes
    cdef PatternState* target
    cdef PatternState* last = NULL
    cdef int letter
    if known.build != self.number:
        if self.explored > FREE_STATES + self.inside.size() // TOKENS_PER_STATE:
            return False
        self.explored += 1
    onward = visit(self, state)
    known.slack = max(known.slack, state.options[0].shortest)
    if count <= known.taken or 0 < known.refused <= count:
        return count <= known.taken
    count_work(self, ALPHABET // 2)
    for letter in range(2 * ALPHABET):
        target = target_of(onward, c"a" + letter if letter < ALPHABET else c"A" + letter - ALPHABET)
        if not target or (target != last and not takes_letters(self, target, count - 1)):
            known.refused = count
            return False
        known.slack, last = max(known.slack, target.notes.slack), target
    known.taken = max(known.taken, <uint8_t>count)
    return True


cdef inline int is_all_inside(
    TableBuilder self, const Node* node, const Spot* spot, const Transitions* onward
) except -1 nogil:
    """Whether the classes of the bytes below the node show that its tokens all stay inside, and are of one sort."""
    cdef bint unbounded = spot.most == UNBOUNDED
    cdef int room
    if is_within(node.classes, onward.loops):
        if unbounded:
            return True
        room = spot.most - node.height
        return room >= spot.state.options[0].shortest and (
            not self.key.sorts or is_inexhaustible(self, spot.state, 0, room)
        )
    if spot.least or self.key.sorts:
        return False
    if is_within(node.classes, onward.run.classes) and node.height <= onward.run.length:
        if unbounded and not self.key.free_need:
            return True
    if not is_within(node.classes, LETTERS) or node.height > MOST_LETTERS:
        return False
    room = self.table.free_need - spot.chars if self.key.free_need else spot.most
    return takes_letters(self, spot.state, node.height) and spot.state.notes.slack <= room - node.height


cdef bint may_follow(const PatternState* state, const ByteSet* follow, uint64_t classes) noexcept nogil:
    """Whether a run could be the end of its lexeme, and a byte of these classes come next."""
    cdef int byte
    if state.encoding != UTF8:
        return False
    byte = next_byte(follow, 0)
    while byte != NO_BYTE and not byte_class(byte) & classes:
        byte = next_byte(follow, byte + 1)
    return byte != NO_BYTE


cdef inline bint takes_whole_run(const TableKey* key, const Run* run) noexcept nogil:
    """Whether a token's length alone decides if it fits, so that a slice can stand for the long ones too."""
    if key.free_need:
        return False
    if run.length == UNBOUNDED:
        return run.closed or key.most == UNBOUNDED
    return run.closed and not key.sorts and not key.least


cdef Slice* slice_at(
    TableBuilder self, PatternState* state, const Node* node, const ByteSet* follow, int longest
) except? NULL nogil:
    cdef uint64_t classes = transitions_of(self.lexicon, state).run.classes
    cdef bint only_ascii = not (
        state.options[0].wide or may_follow(state, follow, classes | self.slices.wide_classes)
    )
    return self.slices.get(SliceKey(node, classes, longest, state.encoding != UTF8, only_ascii))


cdef int slice_after_space(TableBuilder self, const Spot* spot, const Transitions* onward) except -1 nogil:
    """Sort the tokens that start with a space and then a run, if the state after the space has a slice."""
    if spot.least or spot.most != UNBOUNDED or self.key.sorts or self.key.free_need:
        return 0
    if onward.run.length >= self.space.height:
        self.space_slice = slice_at(self, spot.state, self.space, self.key.follow, UNBOUNDED)
        if self.space_slice and self.space_slice.mixed.count:
            walk(self, self.space_slice.mixed.children, spot, onward, False)
    return 0


cdef inline int enter(TableBuilder self, Node* child, const Spot* spot) except -1 nogil:
    """Sort the tokens from a node down, whose byte the lexeme has just taken."""
    cdef const Transitions* onward
    if not child.count:
        return take(self, child, child.total, spot)
    onward = visit(self, spot.state)
    if self.spaced and is_space(self, child):
        return take(self, child, child.own, spot)
    if spot.state.phase == AT_CHAR:
        if is_all_inside(self, child, spot, onward):
            return take(self, child, child.total, spot)
        if is_space(self, child):
            slice_after_space(self, spot, onward)
    if child.own:
        take(self, child, child.own, spot)
    return walk(self, child, spot, onward, False)


cdef int walk(TableBuilder self, Node* node, const Spot* spot, const Transitions* onward, bint first) except -1 nogil:
    """Sort the tokens below a node that the lexeme has reached. An end at the `first` node is the recipe's affair."""
    cdef const uint8_t* labels = labels_of(node)
    cdef size_t leaving = self.leaving.size()
    cdef bint may_end = spot.state.accepting and not spot.least and not first, ends_here, goes_on
    cdef const Slice* covering = NULL
    cdef PatternState* target
    cdef Spot after
    cdef int i
    if is_space(self, node):
        covering = self.space_slice
    elif node == self.tokens.root:
        covering = self.root_slice
    if may_end and node.total > MANY_LEAVERS and count_leavers(self, node, onward) > MANY_LEAVERS:
        self.exits.push_back(self.without(node, &onward.bytes_) if self.key.longest else node)
        self.table.exit_need, may_end = max(self.table.exit_need, spot.chars), False
    count_work(self, node.count)
    for i in range(node.count):
        if covering and is_covered(covering, labels[i]):
            continue
        target = target_of(onward, labels[i])
        after = Spot(target, spot.least, spot.most, spot.chars)
        goes_on = after.state and count_down(spot.state, after.state, &after.least, &after.most)
        if goes_on and first and self.key.stays_open:
            goes_on = after.state.phase != AFTER_QUOTE
        ends_here = may_end and has_byte(self.key.follow, labels[i]) and not (self.key.longest and target)
        if ends_here:
            self.ends.push_back(node.depth)
        if goes_on:
            after.chars += spot.state.phase == AT_CHAR and after.state.phase != AFTER_QUOTE
            enter(self, node.children + i, &after)
        elif not self.ends.empty():
            leave(self, node.children + i)
        if ends_here:
            self.ends.pop_back()
    if may_end and self.leaving.size() > leaving:
        self.table.exit_need = max(self.table.exit_need, spot.chars)
    return 0


cdef int pack_with_slice(
    TableBuilder self, vector[uint32_t]* ids, const Slice* slice_, int over, int most, Part* part
) except -1 nogil:
    """Make a part of these tokens, and of the slice's that have more than `over` and at most `most` code points."""
    cdef const uint32_t* upper = self.slices.shorter(most)
    cdef const uint32_t* lower = self.slices.shorter(over)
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


cdef int pack_parts(TableBuilder self, const Run* run) except -1 nogil:
    """Join what the walk listed with what the slices stand for."""
    cdef Table* table = self.table
    cdef int words = self.tokens.words, most = self.key.most, i
    cdef int fitting = 0, inexhaustible = 0  # the most code points in such a token of the root's slice
    cdef uint32_t* row
    cdef uint32_t token
    if self.spaced and not self.spaced.inside.dense:
        unpack(&self.spaced.inside, words, &self.inside)
    if self.root_slice:
        inexhaustible = fitting = min(most if most == UNBOUNDED else most - run.tail, run.length)
        if self.key.sorts and most != UNBOUNDED:
            inexhaustible -= INEXHAUSTIBLE_CHARS
        pack_with_slice(self, &self.inside, self.root_slice, 0, inexhaustible, &table.inside)
        if self.space_slice:
            for i in range(words):
                (<uint32_t*>table.inside.data)[i] |= self.space_slice.row[i]
            table.inside.count += 1
    elif self.space_slice:
        pack_with_slice(self, &self.inside, self.space_slice, 0, UNBOUNDED, &table.inside)
    elif self.spaced and self.spaced.inside.dense:
        row = <uint32_t*>keep(&self.arena, self.spaced.inside.data, words * sizeof(uint32_t))
        for token in self.inside:
            set_bit(row, token)
        table.inside = Part(row, self.spaced.inside.count + self.inside.size(), True)
    else:
        pack(&self.arena, self.inside.data(), self.inside.size(), words, &table.inside)
    if inexhaustible < min(fitting, self.tokens.height):
        pack_with_slice(self, &self.exhaustible, self.root_slice, inexhaustible, fitting, &table.exhaustible)
    else:
        pack(&self.arena, self.exhaustible.data(), self.exhaustible.size(), words, &table.exhaustible)
    return pack(&self.arena, self.ended.data(), self.ended.size(), words, &table.ended)


cdef Node* remainder_trie(TableBuilder self) except NULL nogil:
    """Many states let the same tokens out. They share one trie, and so the tables of whatever comes next."""
    cdef uint64_t[2] digest = [0, 1]
    cdef uint64_t word
    cdef Entry entry
    cdef Node* node
    cdef int number
    for entry in self.leaving:
        word = <uint64_t>entry.token << 32 | entry.length
        digest[0], digest[1] = mix(digest[0], word), mix(word, digest[1])
    number = find(&self.remainder_keys, <int*>digest, sizeof(digest) // sizeof(int))
    if number >= 0:
        return self.remainders[number]
    node = self.tokens.build(&self.arena, &self.leaving)
    self.remainders.push_back(node)
    intern(&self.remainder_keys, <int*>digest, sizeof(digest) // sizeof(int))
    return node


cdef int pack_exits(TableBuilder self) except -1 nogil:
    """A count of -1 says that the exits are not known, so that the reader must find the tokens that leave."""
    cdef Table* table = self.table
    cdef int i
    if self.leaving.size() > MOST_LEAVERS or (self.spaced and self.spaced.exit_count < 0):
        table.exit_count, table.exit_need = -1, self.tokens.height
        return 0
    if not self.leaving.empty():
        self.exits.push_back(remainder_trie(self))
    for i in range(self.spaced.exit_count if self.spaced else 0):
        self.exits.push_back(self.spaced.exits[i].node)
    table.exit_count = self.exits.size()
    table.exits = <Exit*>allocate(&self.arena, table.exit_count * sizeof(Exit))
    for i in range(table.exit_count):
        table.exits[i] = Exit(self.exits[i], first_bytes(self.exits[i]))
    return 0


@cython.final
cdef class TableBuilder:
    def __cinit__(self, Lexicon lexicon, Tokens tokens):
        self.lexicon, self.tokens, self.slices = lexicon, tokens, Slices(tokens)
        self.most_work = lexicon.limits.step_work
        self.space = child_of(tokens.root, c" ") if tokens is not None else NULL

    cdef Slice* slice_for(self, const TableKey* key) except? NULL nogil:
        """A slice that can stand for its tokens in this table, if there is one."""
        cdef const Run* run = &transitions_of(self.lexicon, key.state).run
        cdef int room = run.length
        if key.node != self.tokens.root or key.state.phase != AT_CHAR:
            return NULL
        if takes_whole_run(key, run):
            if min(run.length, key.most) < self.tokens.height and not run.tail:
                if may_follow(key.state, key.follow, run.classes):
                    return NULL  # A longer token could go on in the next lexeme.
            return slice_at(self, key.state, key.node, key.follow, UNBOUNDED)
        if key.least or key.sorts:
            return NULL
        if key.free_need or key.most != UNBOUNDED:
            room = min(room, (key.free_need or key.most) - run.to_end)
        if room < SHORT_TOKEN:
            return NULL
        room = SHORT_TOKEN if room < 2 * SHORT_TOKEN else 2 * SHORT_TOKEN
        return slice_at(self, key.state, key.node, key.follow, room)

    cdef int shares_space(self, const TableKey* key, TableKey* spaced) except -1 nogil:
        """Whether the tokens that go on after a first space are worth a table of their own, and its key if so.

        Half of all tokens are among them, and in a list of words every word leads there by the same state.
        """
        cdef PatternState* after
        cdef const Transitions* onward
        if key.node != self.tokens.root or key.state.phase != AT_CHAR or not self.space:
            return False
        if key.least or key.most != UNBOUNDED or key.sorts or key.free_need or self.slice_for(key):
            return False
        after = target_of(transitions_of(self.lexicon, key.state), c" ")
        if not after or after.accepting:
            return False
        onward = transitions_of(self.lexicon, after)
        spaced[0] = key[0]
        spaced.state, spaced.node, spaced.stays_open = after, <Node*>self.space, False
        return has_byte(&onward.bytes_, c"s") and onward.run.length < self.space.height

    cdef Node* without(self, const Node* node, const ByteSet* barred) except NULL nogil:
        cdef CopyKey key = CopyKey(node, barred[0])
        cdef Node* copy = <Node*>recall(&self.copies, &key, sizeof(key))
        if not copy:
            copy = copy_without(&self.arena, node, barred)
            remember(&self.copies, &key, sizeof(key), copy)
        return copy

    cdef Table* build(self, const TableKey* key, const Table* spaced) except NULL nogil:
        """`spaced` is the table that `shares_space` asked for, or NULL."""
        cdef Table* table = <Table*>allocate(&self.arena, sizeof(Table))
        cdef const Transitions* onward = transitions_of(self.lexicon, key.state)
        cdef Spot spot = Spot(key.state, key.least, key.most, 0)
        self.key, self.table, self.root_slice = key[0], table, self.slice_for(key)
        self.space_slice = NULL
        self.spaced, self.number, self.work, self.explored = spaced, self.number + 1, 0, 0
        visit(self, key.state)
        table.endless = True
        table.longest_need = table.free_need = max(key.free_need, key.least)
        self.inside.clear()
        self.exhaustible.clear()
        self.ended.clear()
        self.needs.clear()
        self.leaving.clear()
        self.exits.clear()
        self.ends.clear()
        walk(self, key.node, &spot, onward, True)
        if self.root_slice:
            walk(self, self.root_slice.mixed, &spot, onward, True)
        pack_parts(self, &onward.run)
        pack_exits(self)
        if not self.needs.empty():
            table.needs = <Need*>keep(&self.arena, self.needs.data(), self.needs.size() * sizeof(Need))
            table.need_count = self.needs.size()
        table.longest_need = max(table.longest_need, table.exit_need)
        table.work = self.work + (spaced.work if spaced else 0)
        return table

    cdef Table* shorten(self, const Table* measured, int most) except NULL nogil:
        """A measured table less the tokens that need more than `most` code points. Its exits must all fit."""
        cdef Table* table = <Table*>keep(&self.arena, measured, sizeof(Table))
        cdef int words = self.tokens.words, dropped = 0, i
        cdef vector[uint32_t] row = vector[uint32_t](words)
        add_part(row.data(), &measured.inside, words)
        for i in range(measured.need_count):
            if measured.needs[i].length > most:
                clear_bit(row.data(), measured.needs[i].token)
                dropped += 1
        table.inside = Part(row.data(), measured.inside.count - dropped, True)
        if measured.inside.dense:
            table.inside.data = <uint32_t*>keep(&self.arena, row.data(), words * sizeof(uint32_t))
        else:
            self.inside.clear()
            unpack(&table.inside, words, &self.inside)
            pack(&self.arena, self.inside.data(), self.inside.size(), words, &table.inside)
        return table
