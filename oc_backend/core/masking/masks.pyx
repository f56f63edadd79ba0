"""Writes a reader's mask: the union of its threads' recipes, with the few tokens in doubt put to the reader."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memset

from oc_backend.core.rules.memory cimport IN_STRING, at_risk
from oc_backend.core.network.network cimport OPEN_KEY, SCARCE_KEY, Terminal
from oc_backend.core.tokens.parts cimport clear_bit, has_bit, set_bit, unpack, write_parts
from oc_backend.core.masking.reader cimport terminal_of
from oc_backend.core.masking.recipes cimport EXPOSED, RISKY, TAKEN
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.tokens.trie cimport HAS_PUNCTUATION, HAS_QUOTE, IS_TEXT, Node, labels_of
from oc_backend.support.storage cimport ByteSet, acquire, has_byte, next_byte, share_bytes

from oc_backend.errors import UnsupportedError

cdef enum:  # what a first byte says about the tokens that hold no punctuation
    UNTRIED, SETTLES, LEAVES_OPEN


cdef int is_allowed(Masker self, int token) except -1 nogil:
    cdef size_t count = self.reader.marks.size()
    cdef int allowed
    self.reader.mark()
    allowed = self.read(token)
    self.reader.back(count)
    return allowed


cdef int gather(Masker self, Recipe* total) except -1 nogil:
    """Find each thread's recipe, and sum them up."""
    cdef int mode = 0, taken, i
    cdef const Terminal* terminal
    cdef Recipe* recipe
    cdef size_t at
    if self.reader.memory is not None and at_risk(&self.reader.memory.cursor):
        mode = RISKY | (EXPOSED if self.reader.memory.is_exposed() else 0)
    self.parts.clear()
    self.recipes.clear()
    for at in range(self.reader.first, self.reader.threads.size()):
        terminal = terminal_of(self.reader, self.reader.threads[at].start)
        taken = terminal.marks & (OPEN_KEY | SCARCE_KEY) and self.reader.memory.is_key_taken(terminal.first)
        recipe = self.reader.program.recipes.get(&self.reader.threads[at], mode | TAKEN if taken else mode)
        self.recipes.push_back(recipe)
        for i in range(recipe.part_count):
            self.parts.push_back(recipe.parts[i])
        total.suspect_count += recipe.suspect_count
        total.accepts |= recipe.accepts
        total.trusts |= recipe.trusts
        total.partial |= recipe.partial
    if total.trusts:
        total.trusts = share_bytes(&self.reader.memory.cursor.endings, &self.reader.network.tables.tokens.quoted)
    self.reader.program.charge()
    return 0


cdef int deny_repeats(Masker self, uint32_t* row) except -1 nogil:
    """A token can end a remembered string only if its byte before a quote is that string's last."""
    cdef ByteSet endings = self.reader.memory.cursor.endings
    cdef int byte = next_byte(&endings, 0)
    cdef const uint8_t* text = self.reader.network.tables.tokens.data
    cdef const size_t* start
    cdef uint32_t token
    while byte < 256:
        for token in self.reader.network.tables.tokens.before_quote[byte]:
            start = self.reader.network.tables.tokens.starts.data() + token
            if has_bit(row, token) and self.reader.memory.may_repeat(text + start[0], start[1] - start[0]) and not (
                is_allowed(self, token)
            ):
                clear_bit(row, token)
        byte = next_byte(&endings, byte + 1)
    return 0


cdef int judge_suspects(Masker self, uint32_t* row) except -1 nogil:
    cdef uint8_t[256] verdicts
    cdef int punctuation = HAS_QUOTE if self.reader.memory.cursor.phase == IN_STRING else HAS_QUOTE | HAS_PUNCTUATION, i
    cdef size_t count = self.reader.marks.size()
    cdef Recipe* recipe
    cdef uint32_t token
    cdef const uint8_t* data
    cdef const uint8_t* dead = NULL
    cdef size_t length, dead_length = 0
    cdef bint settles
    self.ids.clear()
    for recipe in self.recipes:
        for i in range(recipe.suspect_count):
            unpack(&recipe.suspects[i], self.reader.network.tables.tokens.words, &self.ids)
    memset(verdicts, UNTRIED, sizeof(verdicts))
    for token in self.ids:
        data = self.reader.network.tables.tokens.data + self.reader.network.tables.tokens.starts[token]
        length = self.reader.network.tables.tokens.starts[token + 1] - self.reader.network.tables.tokens.starts[token]
        if has_bit(row, token) or (0 < dead_length <= length and memcmp(data, dead, dead_length) == 0):
            continue
        if not self.reader.network.tables.tokens.traits[token] & punctuation:
            if verdicts[data[0]] == UNTRIED:
                self.reader.mark()
                settles = self.reader.step(data[0], 0) and not at_risk(&self.reader.memory.cursor)
                verdicts[data[0]] = SETTLES if settles else LEAVES_OPEN
                self.reader.back(count)
            if verdicts[data[0]] == SETTLES:
                set_bit(row, token)
                continue
        if is_allowed(self, token):
            set_bit(row, token)
        elif not self.is_stop(token):  # Suspects mostly come in the trie's order, so its extensions are next.
            dead, dead_length = data, length
    return 0


cdef int walk(Reader reader, const Node* node, uint32_t* row) except -1 nogil:
    """Allow each token below the node that the reader can read."""
    cdef size_t count = reader.marks.size()
    cdef const Node* child
    cdef ByteSet onward
    cdef int i, at
    reader.next_bytes(&onward)
    reader.mark()
    for i in range(node.count):
        if has_byte(&onward, labels_of(node)[i]):
            child = node.children + i
            reader.spend()
            if reader.step(labels_of(node)[i], 0) and reader.is_live():
                for at in range(child.own):
                    set_bit(row, child.entries[at].token)
                if child.count:
                    walk(reader, child, row)
            reader.restore()
    reader.back(count)
    return 0


cdef int complete(Masker self, uint32_t* row) except -1 nogil:
    """Walk the vocabulary with the threads whose recipes are partial."""
    cdef size_t count = self.reader.marks.size(), first = self.reader.first, i
    cdef Thread thread
    self.reader.mark()
    self.reader.first = self.reader.threads.size()
    for i in range(self.recipes.size()):
        if self.recipes[i].partial:
            thread = self.reader.threads[first + i]
            self.reader.threads.push_back(thread)
    walk(self.reader, self.reader.network.tables.tokens.root, row)
    self.reader.back(count)
    return 0


cdef int audit(Masker self, const Recipe* total, uint32_t* row) except -1 nogil:
    cdef int token
    if total.trusts:
        deny_repeats(self, row)
    if total.partial:
        complete(self, row)
    if total.suspect_count:
        judge_suspects(self, row)
    for token in self.reader.program.named:
        if is_allowed(self, token):
            set_bit(row, token)
    for token in self.stops:
        if self.reader.network.reads_tokens or self.reader.network.tables.tokens.traits[token] & IS_TEXT:
            clear_bit(row, token)
            if is_allowed(self, token):
                set_bit(row, token)
    return 0


cdef bint is_empty(const uint32_t* row, int words) noexcept nogil:
    cdef int i
    for i in range(words):
        if row[i]:
            return False
    return True


cdef int refuse() except -1 with gil:
    raise UnsupportedError(
        "the tokenizer has no token for any byte that may come next", hint="Check the vocabulary and the stop tokens"
    )


@cython.final
cdef class Masker:
    def __cinit__(self, Reader reader not None, stops):
        self.reader, self.stops = reader, stops

    cdef bint is_stop(self, int token) noexcept nogil:
        cdef int stop
        for stop in self.stops:
            if stop == token:
                return True
        return False

    cdef int read(self, int token) except -1 nogil:
        """Move the reader over a token if it is allowed. A stop token that the grammar names may be its last piece."""
        if self.is_stop(token):
            return self.reader.accepts() or (self.reader.read_token(token, True) and self.reader.accepts())
        return self.reader.read_token(token, False) and self.reader.is_live()

    cdef int fill(self, uint32_t* row) except -1 nogil:
        """Write the mask. After an error the row is undefined, and the caller takes the reader back to its marks."""
        cdef Recipe total = Recipe(NULL, NULL, 0, 0, False, False, False)
        cdef int words = self.reader.network.tables.tokens.words, token
        cdef bint doubts, lost = False
        self.reader.work = 0
        acquire(&self.reader.program.lock)
        try:
            gather(self, &total)
        finally:
            self.reader.program.lock.unlock()
        write_parts(&self.parts, row, words)
        for token in self.stops:
            lost |= has_bit(row, token)
            clear_bit(row, token)
            if total.accepts:
                set_bit(row, token)
        doubts = total.trusts or total.partial or total.suspect_count
        if doubts or self.reader.network.reads_tokens or not self.reader.program.named.empty():
            acquire(&self.reader.program.lock)
            try:
                audit(self, &total, row)
            finally:
                self.reader.program.lock.unlock()
        if (doubts or lost or self.parts.empty()) and is_empty(row, words):
            refuse()
        return 0

    cdef void fill_stops(self, uint32_t* row) noexcept nogil:
        cdef int token
        memset(row, 0, self.reader.network.tables.tokens.words * sizeof(uint32_t))
        for token in self.stops:
            set_bit(row, token)
