"""Works out which shared tables make up a thread's mask, and remembers it.

A token is allowed if it stays inside the thread's lexeme, or if what it has left starts something at the next position.
So a recipe follows tries of remainders from lexeme to lexeme, looking tables up and never touching their tokens.

Side memory enters only as a mode. A token that could run into a rule is listed as a suspect, for the reader to judge.
"""

cimport cython
from libc.string cimport memcpy

from oc_backend.core.machines.machine cimport Position, shift
from oc_backend.core.network.network cimport ECHO, KEY, OPEN_KEY, PATTERN, SCARCE_KEY, TIGHT, TOKENS, WIDE, WORDS, Terminal
from oc_backend.core.tokens.parts cimport pack
from oc_backend.core.lexer.tables cimport SHUT, SORTED, Table
from oc_backend.core.machines.threads cimport begin_thread, is_whole, position_after
from oc_backend.core.tokens.trie cimport Node, child_of, labels_of
from oc_backend.core.tokens.words cimport Span, first_from
from oc_backend.support.storage cimport (
    ByteSet, add_byte, allocate, fill_bytes, find, intern, interner_bytes, keep, share_bytes, truncate,
)

cdef enum:
    UNTRACKED_VISITS = 32
    MOST_VISITS = 20_000  # A very ambiguous grammar has more; the reader, which merges readings, then does better.


cdef inline int add_part(Recipes self, const Part* part, bint sure) except -1 nogil:
    if part.count:
        (&self.parts if sure else &self.suspects).push_back(part[0])
    return 0


cdef inline bint is_trusted(const Terminal* terminal, int mode) noexcept nogil:
    """Whether side memory can tell by one byte that the terminal's string, ending within the token, is new."""
    return terminal.quoted and not mode & ((EXPOSED | CLOSED) if mode & RISKY else CLOSED_KEY)


cdef inline bint is_doubtful(const Terminal* terminal, int mode) noexcept nogil:
    """Whether no token that ends inside the terminal is sure."""
    return mode & DOUBTFUL or terminal.marks & TIGHT or (mode & RISKY and (terminal.punctuation or not terminal.state))


cdef inline int mode_after(const Terminal* terminal, int mode, bint closing) noexcept nogil:
    """The mode once the terminal has ended; if `closing`, within this token."""
    mode &= ~(EXPOSED | TAKEN)
    if closing and terminal.quoted:
        mode |= CLOSED | (CLOSED_KEY if terminal.marks & (OPEN_KEY | SCARCE_KEY) else 0)
    return mode | RISKY if terminal.marks & (WIDE | TIGHT) else mode


cdef Table* table_for(
    Recipes self, const Terminal* terminal, const Thread* thread, Node* node, int mode
) except NULL nogil:
    cdef int variant = terminal.variant | SHUT if mode & TAKEN else terminal.variant
    if not is_doubtful(terminal, mode) and (
        mode & RISKY or (terminal.marks & (OPEN_KEY | SCARCE_KEY) and not is_trusted(terminal, mode))
    ):
        variant |= SORTED
    return self.tables.get(thread.state, node, thread.low, thread.high, variant)


cdef int add_table(Recipes self, int start, const Terminal* terminal, const Table* table, int mode) except -1 nogil:
    cdef bint trusted = is_trusted(terminal, mode)
    cdef int after = mode, position, i
    add_part(self, &table.inside, not is_doubtful(terminal, mode))
    add_part(self, &table.scarce, not mode & RISKY)
    add_part(self, &table.ended, trusted)
    if terminal.quoted and (mode & RISKY or terminal.marks & (OPEN_KEY | SCARCE_KEY)):
        self.recipe.trusts |= trusted
        after = mode & ~RISKY if trusted else mode | DOUBTFUL
    after = mode_after(terminal, after, True)
    for i in range(table.exit_count):
        if share_bytes(&table.exits[i].bytes_, &terminal.follow) and not self.recipe.partial:
            position = shift(self.machine, start)
            self.work += self.machine.starts[start].cost
            walk_position(self, position, table.exits[i].node, &table.exits[i].bytes_, after)
    return 0


cdef int walk_words(Recipes self, const Terminal* terminal, const Thread* thread, Node* node, int mode) except -1 nogil:
    """Add the tokens below a node that the words have reached."""
    cdef const Span* spans = terminal.words.spans
    cdef vector[uint32_t]* ids = &self.suspect_ids if is_doubtful(terminal, mode) else &self.ids
    cdef int frame = self.machine.starts[thread.start].frame, at = thread.low, position, i
    cdef Thread after
    cdef Node* child
    cdef ByteSet onward
    at += spans[at].length == thread.depth
    while at < thread.high:
        after = Thread(NULL, thread.start, at, thread.high, thread.depth + 1)
        after.high = first_from(spans, at + 1, thread.high, thread.depth, spans[at].data[thread.depth] + 1)
        child, at = child_of(node, spans[at].data[thread.depth]), after.high
        if not child or (
            terminal.action == KEY and not self.machine.frames.allows_any(terminal, frame, after.low, after.high)
        ):
            continue
        for i in range(child.own):
            ids.push_back(child.entries[i].token)
        if not child.count:
            continue
        walk_words(self, terminal, &after, child, mode)
        if spans[after.low].length == after.depth:
            fill_bytes(&onward, False)
            for i in range(child.count):
                add_byte(&onward, labels_of(child)[i])
            if share_bytes(&onward, &terminal.follow) and not self.recipe.partial:
                position = position_after(self.machine, terminal, &after)
                self.work += self.machine.starts[thread.start].cost
                walk_position(self, position, child, &onward, mode_after(terminal, mode, True))
    return 0


cdef int walk_position(Recipes self, int number, Node* node, const ByteSet* onward, int mode) except -1 nogil:
    """Add the tokens below the node whose rest starts at the position."""
    cdef Position position = self.machine.positions[number]
    cdef const Terminal* terminal
    cdef Thread thread
    cdef int[4] key
    cdef int at, start, own
    cdef size_t count = self.visited.ends.size()
    self.visits += 1
    if self.visits > UNTRACKED_VISITS and node != self.tables.tokens.root:
        memcpy(key, &node, sizeof(node))
        key[2], key[3] = number, mode
        self.recipe.partial |= count > MOST_VISITS or self.work > MOST_VISITS
        if self.recipe.partial or <size_t>intern(&self.visited, key, 4) < count:
            return 0
    for at in range(position.first, position.end):
        start = self.machine.listed[at]
        terminal = &self.network.terminals[self.machine.starts[start].terminal]
        if terminal.kind == TOKENS and node == self.tables.tokens.root:
            add_part(self, &terminal.tokens, True)
        elif share_bytes(&terminal.starts, onward):
            thread = begin_thread(terminal, start)
            own = mode | DOUBTFUL if mode & RISKY and terminal.first_check < terminal.end_check else mode
            if terminal.kind == PATTERN:
                add_table(self, start, terminal, table_for(self, terminal, &thread, node, own), own)
            elif terminal.kind == WORDS:
                walk_words(self, terminal, &thread, node, own)
            else:
                self.recipe.partial = True
    return 0


cdef Part* keep_parts(Recipes self, vector[Part]* parts, vector[uint32_t]* ids, int* count) except? NULL nogil:
    if not ids.empty():
        parts.resize(parts.size() + 1)
        pack(&self.arena, ids.data(), ids.size(), self.tables.tokens.words, &parts.back())
    count[0] = parts.size()
    return <Part*>keep(&self.arena, parts.data(), parts.size() * sizeof(Part)) if count[0] else NULL


cdef Recipe* make(
    Recipes self, const Terminal* terminal, const Thread* thread, const Table* table, int mode
) except NULL nogil:
    cdef Recipe* recipe = <Recipe*>allocate(&self.arena, sizeof(Recipe))
    cdef Node* root = self.tables.tokens.root
    cdef ByteSet anything
    cdef int position
    self.recipe, self.visits, self.work = recipe, 0, 0
    self.parts.clear()
    self.suspects.clear()
    self.ids.clear()
    self.suspect_ids.clear()
    truncate(&self.visited, 0)
    if table:
        add_table(self, thread.start, terminal, table, mode)
    elif terminal.kind == WORDS:
        walk_words(self, terminal, thread, root, mode)
    if is_whole(terminal, thread):
        position = position_after(self.machine, terminal, thread)
        recipe.accepts = self.machine.positions[position].accepts
        fill_bytes(&anything, True)
        walk_position(self, position, root, &anything, mode_after(terminal, mode, False))
    recipe.parts = keep_parts(self, &self.parts, &self.ids, &recipe.part_count)
    recipe.suspects = keep_parts(self, &self.suspects, &self.suspect_ids, &recipe.suspect_count)
    return recipe


@cython.final
cdef class Recipes:
    def __cinit__(self, Machine machine):
        self.machine, self.network, self.tables = machine, machine.network, machine.network.tables
        self.unknown.partial = True

    cdef Recipe* get(self, const Thread* thread, int mode) except NULL nogil:
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef int[5] key = [thread.low, thread.high, thread.depth, thread.start, mode]
        cdef Table* table = NULL
        cdef Recipe* recipe
        cdef int number
        if terminal.kind == ECHO:
            return &self.unknown
        if thread.state:
            table = table_for(self, terminal, thread, self.tables.tokens.root, mode)
            memcpy(key, &table, sizeof(table))
        number = find(&self.keys, key, 5)
        if number >= 0:
            return self.recipes[number]
        recipe = make(self, terminal, thread, table, mode)
        self.recipes.push_back(recipe)
        intern(&self.keys, key, 5)
        return recipe

    cdef size_t nbytes(self) noexcept nogil:
        return self.arena.nbytes + interner_bytes(&self.keys) + 8 * self.recipes.capacity()
