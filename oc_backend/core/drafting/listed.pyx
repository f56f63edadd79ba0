"""Guesses among the words that a constraint lists: keys, enum values, choices and a grammar's literals.

Each word that may come gets a weight. Keys mostly come in the order of their declaration, though they need not. A value
is likelier if it is listed first, if the prompt has it, or if the field held it before.
"""

cimport cython
from libc.string cimport memcmp

from oc_backend.core.drafting.outline cimport length_of
from oc_backend.core.lexer.lexemes cimport transitions_of
from oc_backend.core.machines.threads cimport Thread, begin_thread, is_whole, may_come, step_words
from oc_backend.core.masking.reader cimport terminal_of
from oc_backend.core.network.network cimport PATTERN, WORDS, Terminal
from oc_backend.core.tokens.words cimport Span
from oc_backend.grammar.terminals cimport KEY, OTHER_KEY
from oc_backend.support.bytesets cimport ByteSet, has_byte, has_no_bytes

cdef enum:
    MOST_VALUES = 32  # With more, none is likely, until a prefix has narrowed them.
    MOST_KEYS = 1024
    MOST_TERMINALS = 32
    KEYS_IN_VIEW = 6  # after the last one
    MOST_SOUGHT = 8  # values, in the prompt

# Weights, beside 1 for the next declared key or for any value.
cdef float LATER_KEY = 0.1  # divided by the number of keys that it passes over
cdef float STRAY_KEY = 0.02  # an earlier one, a far one or an undeclared one
cdef float FIRST_VALUE = 2.5
cdef float TRUE_VALUE = 1.7
cdef float NULL_VALUE = 0.3
cdef float IN_PROMPT = 4
cdef float OTHER_TEXT = 2
cdef float PROSE = 40


cdef int index_of(Listed self, const Terminal* terminal, Stretch word) noexcept nogil:
    """The word's place in the terminal's list, or -1."""
    cdef Thread thread = begin_thread(terminal, 0)
    cdef int at
    if not length_of(word):
        return -1
    for at in range(word.start, word.end):
        if thread.high - thread.low == 1:
            break
        if not step_words(terminal.words.spans, &thread, self.history.text[at]):
            return -1
    return terminal.words.spans[thread.low].index if spells(self, terminal.words.spans + thread.low, word) else -1


cdef inline bint is_spelled(const Span* span, const uint8_t* data, int length) noexcept nogil:
    return span.length == length and memcmp(span.data, data, length) == 0


cdef inline bint spells(Listed self, const Span* span, Stretch word) noexcept nogil:
    return is_spelled(span, self.history.text.data() + word.start, length_of(word))


cdef int add(Listed self, const Span* span, int depth, float weight) except -1 nogil:
    if spells(self, span, self.precedent):
        weight += self.precedent_weight
    weight *= 1 + <float>depth * depth  # The more of it has been written, the less likely is anything unlisted.
    if span.length == depth:
        self.unlisted += weight
    else:
        self.candidates.push_back(Candidate(span.data + depth, span.length - depth, weight))
    return 0


cdef int add_keys(Listed self, Reader reader, const Terminal* terminal, const Thread* thread) except -1 nogil:
    cdef int following = index_of(self, terminal, self.last_key) + 1, skipped, at
    cdef bint are_few = thread.high - thread.low <= KEYS_IN_VIEW, is_in_view
    cdef const Span* span
    cdef Thread one = thread[0]
    self.has_keys = True
    if not are_few:
        self.unlisted += STRAY_KEY
    for at in range(thread.low, min(thread.high, thread.low + MOST_KEYS)):
        span = terminal.words.spans + at
        skipped = span.index - following
        is_in_view = 0 <= skipped < KEYS_IN_VIEW
        if is_in_view or are_few or spells(self, span, self.precedent):
            one.low, one.high = at, at + 1
            if may_come(reader.machine, terminal, &one):
                self.keys_ahead += is_in_view
                add(self, span, thread.depth, STRAY_KEY if not is_in_view else LATER_KEY / skipped if skipped else 1)
    return 0


cdef int add_values(Listed self, const Terminal* terminal, const Thread* thread) except -1 nogil:
    cdef int count = thread.high - thread.low, quotes = terminal.quoted, at
    cdef const Span* span
    cdef float weight
    if count > MOST_VALUES:
        self.unlisted += count
        return 0
    for at in range(thread.low, thread.high):
        span = terminal.words.spans + at
        weight = FIRST_VALUE if span.index == 0 else 1
        if is_spelled(span, b"true", 4) or is_spelled(span, b"false", 5) or is_spelled(span, b"null", 4):
            weight = TRUE_VALUE if span.data[0] == c"t" else NULL_VALUE if span.data[0] == c"n" else 1
        elif count <= MOST_SOUGHT and self.history.prompt_has(span.data + quotes, span.length - 2 * quotes):
            weight *= IN_PROMPT
        add(self, span, thread.depth, weight)
    return 0


cdef int add_terminal(Listed self, Reader reader, const Thread* thread) except -1 nogil:
    cdef const Terminal* terminal = terminal_of(reader, thread.start)
    cdef const ByteSet* onward
    if terminal.action == KEY:
        return add_keys(self, reader, terminal, thread)
    if terminal.kind == WORDS:
        return add_values(self, terminal, thread)
    if terminal.action == OTHER_KEY:
        self.unlisted += STRAY_KEY
    elif terminal.kind != PATTERN:
        self.unlisted += OTHER_TEXT
    else:
        onward = &transitions_of(reader.network.tables.lexicon, thread.state).bytes_
        if not has_no_bytes(onward):
            self.unlisted += PROSE if has_byte(onward, c"e") and has_byte(onward, c" ") else OTHER_TEXT
    return 0


cdef inline int shared_length(const Candidate* left, const Candidate* right) noexcept nogil:
    cdef int length = 0
    while length < min(left.length, right.length) and left.data[length] == right.data[length]:
        length += 1
    return length


@cython.final
cdef class Listed:
    def __cinit__(self, History history not None):
        self.history = history

    cdef int gather(self, Reader reader) except -1 nogil:
        """Weigh the words that the reader is in, and those that it could begin. Its `reached` must be up to date."""
        cdef const Terminal* terminal
        cdef Thread thread
        cdef int number, start, first, at
        self.candidates.clear()
        self.unlisted, self.has_keys, self.keys_ahead = 0, False, 0
        for at in range(<int>reader.first, <int>min(reader.threads.size(), reader.first + MOST_TERMINALS)):
            thread = reader.threads[at]
            terminal = terminal_of(reader, thread.start)
            if thread.state or thread.high - thread.low > 1 or not is_whole(terminal, &thread):
                add_terminal(self, reader, &thread)
        for number in reader.reached:
            first = reader.machine.positions[number].first
            for at in range(first, min(reader.machine.positions[number].end, first + MOST_TERMINALS)):
                start = reader.machine.listed[at]
                thread = begin_thread(terminal_of(reader, start), start)
                add_terminal(self, reader, &thread)
        return 0

    cdef bint is_likely(self) noexcept nogil:
        """Whether the candidates outweigh all else."""
        cdef float weight = 0
        cdef size_t i
        for i in range(self.candidates.size()):
            weight += self.candidates[i].weight
        return weight >= self.unlisted

    cdef const Candidate* choose(self) except NULL nogil:
        """The heaviest candidate, of at least one."""
        cdef const Candidate* best = self.candidates.data()
        cdef float left = self.unlisted, leaving
        cdef size_t i
        cdef int at
        for i in range(self.candidates.size()):
            left += self.candidates[i].weight
            if self.candidates[i].weight > best.weight:
                best = &self.candidates[i]
        self.odds.assign(best.length + 1, 0)  # At first, the weight that parts from the best at each byte.
        self.odds[0] = self.unlisted
        for i in range(self.candidates.size()):
            self.odds[shared_length(best, &self.candidates[i])] += self.candidates[i].weight
        for at in range(best.length):
            leaving = self.odds[at]
            self.odds[at] = 1 - leaving / left
            left -= leaving
        return best
