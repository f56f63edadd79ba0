"""Builds a table, by walking a token trie and a pattern's automaton together.

Two shortcuts spare most of the walk. A subtree whose bytes all keep the lexeme going is taken whole. And at a large
node, a sweep tells which words of its slice stay inside, so that only the other tokens are walked.

`Tables.building` is held throughout, but for `shares_space`, which touches nothing of the table being built.
"""

cimport cython
from libc.stdint cimport uint64_t, uint8_t

from oc_backend.core.lexer.effort cimport Spot, is_endless, is_inexhaustible, is_same_spot, visit
from oc_backend.core.lexer.lexemes cimport (
    AFTER_QUOTE, AT_CHAR, Notes, PatternState, Transitions, count_down, shortest_rest, target_of, transitions_of,
)
from oc_backend.core.lexer.sweeps cimport sweep_words
from oc_backend.core.lexer.table cimport Exit
from oc_backend.core.tokens.letters cimport ALPHABET, ANY_LETTER, CASED, PLAIN, kind_of_byte
from oc_backend.core.tokens.parts cimport Part, add_part, clear_bit, new_row, pack, set_bit, unpack
from oc_backend.core.tokens.slices cimport GROUPS, Group, Slice, slice_at
from oc_backend.core.tokens.trie cimport (
    child_of, classes_of_kinds, copy_without, first_bytes, is_within, labels_of, last_bytes,
)
from oc_backend.core.tokens.utf8 cimport count_chars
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
    MOST_LEAVERS = 40_000  # Past this, a table gives up on its exits...
    MOST_REMAINDER_WORK = 900_000  # ...and past this too.
    USUAL_WORD = 8  # letters. A sweep that stops short of this leaves too much to walk.
    SWEEP_WORK = 500  # that a sweep may take, and one more for each token that it could spare
    FEW_IDS = 400  # cost as much to list as a row to merge

cdef enum:
    LEAVER_WORK = 2  # to list one, and to put it into a trie, for itself and for each byte:
    ENTRY_WORK = 6
    BYTE_WORK = 4
    NEED_WORK = 2
    IDS_PER_WORK = 8

cdef uint64_t LETTERS = classes_of_kinds(CASED)


cdef struct Cover:
    # A slice has stood for these words, so the walk may pass over them.
    int kinds
    uint64_t other_classes  # of letters of other kinds
    int depth  # They end no deeper than this in the trie.


cdef inline bint is_space(TableBuilder self, const Node* node) noexcept nogil:
    """Whether it is that child of the root, or of a copy of the root."""
    return self.space and node.children == self.space.children


cdef int refuse(TableBuilder self) except -1 with gil:
    limit = "step_work" if self.most_work == self.step_work else "table_work"
    raise self.lexicon.limits.exceeded(limit, hint="Simplify the pattern, or nest fewer counted repeats")


cdef inline int count_work(TableBuilder self, size_t work) except -1 nogil:
    self.effort.work += work
    return refuse(self) if self.effort.work > self.most_work else 0


cdef int measure(TableBuilder self, const Node* node, int count, const Spot* spot) except -1 nogil:
    """List the needs of the node's first entries. Those below the node only loop back to the spot's state."""
    cdef int rest = min(shortest_rest(spot.state, spot.least), UNBOUNDED // 2), i, below, need
    cdef int shortest = spot.state.options[0].shortest if count > node.own else rest
    cdef Entry entry
    if spot.chars + rest + node.height <= self.table.free_need:
        return 0
    self.effort.work += NEED_WORK * count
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
    cdef int i
    if self.key.sorts:
        if spot.state.phase == AFTER_QUOTE:
            ids = &self.ended
        elif not is_inexhaustible(self.lexicon, &self.effort, spot.state, spot.least, spot.most):
            ids = &self.exhaustible
    if spot.least:
        self.table.endless &= is_endless(spot.state, self.key.free_need != 0)
    if self.key.free_need:
        measure(self, node, count, spot)
    self.effort.work += count // IDS_PER_WORK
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
    if known.build != self.effort.build:
        if self.explored > FREE_STATES + (self.row_count + self.inside.size()) // TOKENS_PER_STATE:
            return False
        self.explored += 1
    onward = visit(self.lexicon, &self.effort, state)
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
            not self.key.sorts or is_inexhaustible(self.lexicon, &self.effort, spot.state, 0, room)
        )
    if spot.least or self.key.sorts:
        return False
    room = self.table.free_need - spot.chars if self.key.free_need else spot.most
    if is_within(node.classes, onward.run.classes) and node.height <= onward.run.length:
        if room == UNBOUNDED or onward.run.to_end <= room - node.height:
            return True
    if not is_within(node.classes, LETTERS) or node.height > MOST_LETTERS:
        return False
    return takes_letters(self, spot.state, node.height) and spot.state.notes.slack <= room - node.height


cdef inline uint32_t* inside_row(TableBuilder self) except NULL nogil:
    if not self.row:
        self.row = new_row(&self.arena, self.tokens.words)
    return self.row


cdef int take_group(TableBuilder self, const Group* group, int longest) except -1 nogil:
    """Add the words that the sweep found to stay inside. `longest` is their slice's."""
    cdef Sweep* sweep = &self.sweep
    cdef int total = group.ends[longest], taken = group.ends[min(sweep.length, longest)]
    cdef int sure = group.ends[min(sweep.inexhaustible, longest)], need, length, i
    cdef Part whole = Part(group.row, total, True)
    if group.row and sure > total - sure + FEW_IDS:
        add_part(inside_row(self), &whole, self.tokens.words)
        for i in range(sure, total):  # No other slice of this build has them.
            clear_bit(self.row, group.ids[i])
        self.row_count += sure
        self.effort.work += (total - sure + FEW_IDS) // IDS_PER_WORK
    else:
        self.inside.insert(self.inside.end(), group.ids, group.ids + sure)
        self.effort.work += sure // IDS_PER_WORK
    self.exhaustible.insert(self.exhaustible.end(), group.ids + sure, group.ids + taken)
    self.effort.work += (taken - sure) // IDS_PER_WORK
    for length in range(min(<int>sweep.needs.size(), longest)):
        need = sweep.needs[length]
        for i in range(group.ends[length], group.ends[length + 1] if need else 0):
            self.needs.push_back(Need(need, group.ids[i]))
            self.table.longest_need = max(self.table.longest_need, need)
    return 0


cdef bint has_letters(const ByteSet* bytes_) noexcept nogil:
    cdef int byte = next_byte(bytes_, c"A")
    while byte != NO_BYTE and not kind_of_byte(byte):
        byte = next_byte(bytes_, byte + 1)
    return byte != NO_BYTE


cdef int sweep_from(TableBuilder self, const Spot* spot, int kinds, int horizon, int tokens) except -1 nogil:
    self.sweep.spot, self.sweep.kinds, self.sweep.horizon = spot[0], kinds, horizon
    self.sweep.most_work = SWEEP_WORK + tokens
    return sweep_words(self.lexicon, &self.effort, &self.key, &self.sweep)


cdef Node* take_plain(TableBuilder self, const Spot* spot) except NULL nogil:
    """Add the plain tokens if a sweep can judge them all, and give the trie of the tokens that are left to walk."""
    cdef Sweep* sweep = &self.sweep
    sweep_from(self, spot, PLAIN, self.slices.longest_plain, self.tokens.size // IDS_PER_WORK)
    if sweep.length < sweep.horizon and (sweep.may_end or not sweep.complete):
        return self.tokens.root
    self.table.endless &= sweep.endless
    take_group(self, &self.slices.plain, self.slices.longest_plain)
    return self.slices.others if spot.state.encoding == UTF8 else self.slices.quotable


cdef int take_slice(TableBuilder self, const Node* node, const Spot* spot, bint may_end, Cover* cover) except -1 nogil:
    """Add the words below a large node, as far as a sweep can tell, and say whether that has covered any."""
    cdef const Slice* slice_ = slice_at(self.slices, node)
    cdef Sweep* sweep = &self.sweep
    cdef int kinds = transitions_of(self.lexicon, spot.state).all_letters & ANY_LETTER, i
    cdef bint may_leave
    kinds = kinds if kinds == ANY_LETTER else kinds & CASED
    if not kinds:
        return False
    if sweep.horizon < slice_.longest or sweep.kinds != kinds or not is_same_spot(&sweep.spot, spot):
        sweep_from(self, spot, kinds, slice_.longest, node.total)
    may_leave = not self.ends.empty() or ((may_end or sweep.may_end) and has_letters(self.key.follow))
    if (sweep.complete and not may_leave) or (sweep.kinds == ANY_LETTER and sweep.length >= slice_.longest):
        cover[0] = Cover(ANY_LETTER, 0, UNBOUNDED)
    elif sweep.length >= min(slice_.longest, <int>USUAL_WORD):
        cover[0] = Cover(sweep.kinds, classes_of_kinds(ANY_LETTER & ~sweep.kinds), UNBOUNDED)
        if sweep.length < slice_.longest:
            cover.depth = node.depth + sweep.length
    else:
        return False
    self.table.endless &= sweep.endless
    for i in range(GROUPS):
        if is_within(slice_.groups[i].kinds, sweep.kinds):
            take_group(self, &slice_.groups[i], slice_.longest)
    return True


cdef inline bint is_covered(const Cover* cover, const Node* node) noexcept nogil:
    return not node.classes & cover.other_classes and node.depth + node.height <= cover.depth


cdef inline int enter(TableBuilder self, Node* child, const Spot* spot, const Cover* cover) except -1 nogil:
    """Sort the tokens from a node down, whose byte the lexeme has just taken."""
    cdef const Transitions* onward
    if not child.count:
        return take(self, child, child.total, spot)
    onward = visit(self.lexicon, &self.effort, spot.state)
    if self.spaced and is_space(self, child):
        return take(self, child, child.own, spot)
    if spot.state.phase == AT_CHAR and not (child.large and child.total > FEW_IDS):
        if is_all_inside(self, child, spot, onward):
            return take(self, child, child.total, spot)
    if child.own:
        take(self, child, child.own, spot)
    return walk(self, child, spot, onward, False, cover)


cdef int walk(
    TableBuilder self, Node* node, const Spot* spot, const Transitions* onward, bint first, const Cover* cover
) except -1 nogil:
    """Sort the tokens below a node that the lexeme has reached. An end at the `first` node is the recipe's affair."""
    cdef const uint8_t* labels = labels_of(node)
    cdef size_t leaving = self.leaving.size()
    cdef bint may_end = spot.state.accepting and not spot.least and not first, ends_here, goes_on, in_word
    cdef PatternState* target
    cdef Cover own_cover
    cdef Node* others
    cdef Spot after
    cdef int i
    if node.large and onward.all_letters and not cover and take_slice(self, node, spot, may_end, &own_cover):
        cover, others = &own_cover, slice_at(self.slices, node).others
        if others:
            walk(self, others, spot, onward, first, NULL)
    if may_end and node.total > MANY_LEAVERS and count_leavers(self, node, onward) > MANY_LEAVERS:
        self.exits.push_back(self.without(node, &onward.bytes_) if self.key.longest else node)
        self.table.exit_need, may_end = max(self.table.exit_need, spot.chars), False
    count_work(self, node.count)
    for i in range(node.count):
        in_word = cover and cover.kinds & kind_of_byte(labels[i])
        if in_word and is_covered(cover, node.children + i):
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
            enter(self, node.children + i, &after, cover if in_word else NULL)
        elif not self.ends.empty():
            leave(self, node.children + i)
        if ends_here:
            self.ends.pop_back()
    if may_end and self.leaving.size() > leaving:
        self.table.exit_need = max(self.table.exit_need, spot.chars)
    return 0


cdef int pack_parts(TableBuilder self) except -1 nogil:
    cdef Table* table = self.table
    cdef int words = self.tokens.words
    cdef uint32_t token
    if self.spaced and self.spaced.inside.dense:
        add_part(inside_row(self), &self.spaced.inside, words)
        self.row_count += self.spaced.inside.count
    elif self.spaced:
        unpack(&self.spaced.inside, words, &self.inside)
    if self.row:
        for token in self.inside:
            set_bit(self.row, token)
        table.inside = Part(self.row, self.row_count + self.inside.size(), True)
    else:
        pack(&self.arena, self.inside.data(), self.inside.size(), words, &table.inside)
    pack(&self.arena, self.exhaustible.data(), self.exhaustible.size(), words, &table.exhaustible)
    return pack(&self.arena, self.ended.data(), self.ended.size(), words, &table.ended)


cdef Node* remainder_trie(TableBuilder self, size_t work) except NULL nogil:
    """Many states let the same tokens out. They share one trie, and so the tables of whatever comes next."""
    cdef uint64_t[2] digest = [0, 1]
    cdef uint64_t word
    cdef Entry entry
    cdef Node* node
    cdef int number
    for entry in self.leaving:
        word = <uint64_t>entry.token << 32 | entry.length
        digest[0], digest[1] = mix(digest[0], word), mix(word, digest[1])
    if self.effort.work + work > self.step_work:
        refuse(self)
    number = find(&self.remainder_keys, <int*>digest, sizeof(digest) // sizeof(int))
    if number >= 0:
        return self.remainders[number]
    count_work(self, work)
    node = self.tokens.build(&self.arena, &self.leaving)
    self.remainders.push_back(node)
    intern(&self.remainder_keys, <int*>digest, sizeof(digest) // sizeof(int))
    return node


cdef int pack_exits(TableBuilder self) except -1 nogil:
    """A count of -1 says that the exits are not known, so that the reader must find the tokens that leave."""
    cdef Table* table = self.table
    cdef size_t work = 0
    cdef Entry entry
    cdef int i
    for entry in self.leaving:
        work += ENTRY_WORK + BYTE_WORK * entry.length
    if self.leaving.size() > MOST_LEAVERS or work > MOST_REMAINDER_WORK or (self.spaced and self.spaced.exit_count < 0):
        table.exit_count, table.exit_need = -1, self.tokens.height
        return 0
    if not self.leaving.empty():
        self.exits.push_back(remainder_trie(self, work))
        table.remainders, table.remainder_work = self.exits.back(), work
    for i in range(self.spaced.exit_count if self.spaced else 0):
        self.exits.push_back(self.spaced.exits[i].node)
    table.exit_count = self.exits.size()
    table.exits = <Exit*>allocate(&self.heads, table.exit_count * sizeof(Exit))
    for i in range(table.exit_count):
        table.exits[i] = Exit(self.exits[i], first_bytes(self.exits[i]))
    return 0


@cython.final
cdef class TableBuilder:
    def __cinit__(self, Lexicon lexicon, Tokens tokens):
        self.lexicon, self.tokens, self.step_work = lexicon, tokens, lexicon.limits.step_work
        if tokens is not None:
            self.slices = tokens.slices = tokens.slices or Slices(tokens)
            self.space = child_of(tokens.root, c" ")

    cdef int shares_space(self, const TableKey* key, TableKey* spaced) except -1 nogil:
        """Whether the tokens that go on after a first space are worth a table of their own, and its key if so.

        Half of all tokens are among them, and in a list of words every word leads there by the same state.
        """
        cdef PatternState* after
        cdef const Transitions* onward
        if key.node != self.tokens.root or key.state.phase != AT_CHAR or not self.space:
            return False
        if key.least or key.most != UNBOUNDED or key.sorts or key.free_need:
            return False
        onward = transitions_of(self.lexicon, key.state)
        after = target_of(onward, c" ")
        if not after or after.accepting or after == key.state or onward.all_letters == PLAIN:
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

    cdef Table* build(self, const TableKey* key, const Table* spaced, size_t allowance) except NULL nogil:
        """`spaced` is the table that `shares_space` asked for, or NULL."""
        cdef Table* table = <Table*>allocate(&self.heads, sizeof(Table))
        cdef const Transitions* onward = transitions_of(self.lexicon, key.state)
        cdef Node* node = key.node
        cdef Spot spot = Spot(key.state, key.least, key.most, 0)
        self.key, self.table, self.spaced, self.most_work = key[0], table, spaced, min(self.step_work, allowance)
        self.effort, self.explored, self.row_count = Effort(self.effort.build + 1, 0), 0, 0
        self.row = NULL
        visit(self.lexicon, &self.effort, key.state)
        table.endless = True
        table.longest_need = table.free_need = max(key.free_need, key.least)
        self.sweep.spot.state = NULL
        self.sweep.free_need = table.free_need
        self.inside.clear()
        self.exhaustible.clear()
        self.ended.clear()
        self.needs.clear()
        self.leaving.clear()
        self.exits.clear()
        self.ends.clear()
        if node == self.tokens.root and onward.all_letters == PLAIN:
            node = take_plain(self, &spot)
        walk(self, node, &spot, onward, True, NULL)
        count_work(self, 0)
        table.key, table.work = key[0], self.effort.work + (spaced.work + spaced.remainder_work if spaced else 0)
        pack_parts(self)
        pack_exits(self)
        if not self.needs.empty():
            table.needs = <Need*>keep(&self.arena, self.needs.data(), self.needs.size() * sizeof(Need))
            table.need_count = self.needs.size()
        table.longest_need = max(table.longest_need, table.exit_need)
        return table

    cdef Table* shorten(self, const Table* measured, const TableKey* key) except NULL nogil:
        """A measured table less the tokens that need more than the key's `most` code points. Its exits must all fit."""
        cdef Table* table = <Table*>keep(&self.heads, measured, sizeof(Table))
        cdef int words = self.tokens.words, dropped = 0, i
        cdef vector[uint32_t] spare = vector[uint32_t](0 if measured.inside.dense else words)
        cdef uint32_t* row = new_row(&self.arena, words) if measured.inside.dense else spare.data()
        add_part(row, &measured.inside, words)
        for i in range(measured.need_count):
            if measured.needs[i].length > key.most:
                clear_bit(row, measured.needs[i].token)
                dropped += 1
        table.inside = Part(row, measured.inside.count - dropped, True)
        table.key, table.work = key[0], (measured.need_count + words) // IDS_PER_WORK
        if not measured.inside.dense:
            self.inside.clear()
            unpack(&table.inside, words, &self.inside)
            pack(&self.arena, self.inside.data(), self.inside.size(), words, &table.inside)
        return table
