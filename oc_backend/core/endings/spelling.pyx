"""Spells the shortest rest of a terminal, and cuts a text into the fewest tokens.

A pattern's rest depends on its place alone, so the rest after a part of it is the remainder of the same text.
"""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint8_t
from libc.string cimport memcmp

from oc_backend.core.endings.symbols cimport (
    CUT_AFTER, CUT_BEFORE, MOST_SYMBOLS, NO_ENDING, OPENS_FREE_KEY, OPENS_NEW, OPENS_RULED, OPENS_TERMINAL,
    VALUE_BITS, WHOLE_TOKEN,
)
from oc_backend.core.lexer.lexemes cimport (
    AFTER_QUOTE, AT_CHAR, BEFORE_QUOTE, Transitions, count_down, shortest_rest, target_of, transitions_of,
)
from oc_backend.core.machines.threads cimport begin_thread, is_whole, step_quote
from oc_backend.core.network.network cimport BEFORE_RULED, DICTATED, PATTERN, QUOTE, SUBSTRING, TOKENS, WORDS, is_among
from oc_backend.core.tokens.parts cimport unpack
from oc_backend.core.tokens.suffixes cimport STARTS_CHUNK, Suffixes, symbol_at
from oc_backend.core.tokens.trie cimport Node, child_of
from oc_backend.core.tokens.utf8 cimport FIRST_LEAD, LAST_ASCII, LAST_LEAD, is_continuation
from oc_backend.core.tokens.words cimport Span
from oc_backend.grammar.terminals cimport BEFORE_NEW, ENDLESS_KEY
from oc_backend.support.bytesets cimport add_byte, fill_bytes, has_byte
from oc_backend.support.integers cimport UNBOUNDED

cdef enum:
    MOST_WORDS = 64  # that are compared, of a long list
    BROAD_BITS = 4  # a broad pattern has at least 2 ** 4 characters to choose from

# Among bytes that end equally soon, the first of these is taken.
cdef bytes PREFERRED_BYTES = bytes(
    dict.fromkeys([*b'"0123456789abcdefghijklmnopqrstuvwxyz', *range(33, 256), *range(32, -1, -1)])
)
cdef const uint8_t* PREFERRED = PREFERRED_BYTES


cdef inline bint is_null(const Span* word) noexcept nogil:
    return word.length == 4 and memcmp(word.data, b"null", 4) == 0


cdef int shortest_word(const Terminal* terminal, const Thread* thread) noexcept nogil:
    """The place among the terminal's words of a short one that is still open. `null` claims least, so it wins."""
    cdef const Span* spans = terminal.words.spans
    cdef int best = thread.low, at
    for at in range(thread.low, min(thread.high, thread.low + MOST_WORDS)):
        if is_null(&spans[at]) and not thread.depth:
            return at
        if spans[at].length < spans[best].length:
            best = at
    return best


cdef int is_broad(Lexicon lexicon, const Terminal* terminal) except -1 nogil:
    """Whether a character or two make any text of a string's pattern a new one."""
    cdef PatternState* inside = target_of(transitions_of(lexicon, terminal.state), c'"')
    return transitions_of(lexicon, inside).loop_bits >= BROAD_BITS and inside.options[0].nullable != 0


cdef int flags_for(Lexicon lexicon, const Terminal* terminal) except -1 nogil:
    """The flags that say what stateful rules could do to the terminal, or to what it leads to."""
    if terminal.roles & ENDLESS_KEY and is_broad(lexicon, terminal):
        return OPENS_FREE_KEY
    if terminal.roles & BEFORE_NEW:
        return OPENS_RULED | OPENS_NEW
    return OPENS_RULED if terminal.own_check >= 0 or terminal.roles & BEFORE_RULED else 0


cdef inline bint may_be_text(Speller self, int token) noexcept nogil:
    return not is_among(&self.stops, token) and not is_among(&self.network.reserved, token)


cdef int text_token_at(Speller self, const Node* node) noexcept nogil:
    """A token that ends at the node and may be used as text, or -1."""
    cdef int i
    for i in range(node.own):
        if may_be_text(self, node.entries[i].token):
            return node.entries[i].token
    return -1


cdef int add_token_of(Speller self, const Terminal* terminal, vector[int]* text) except -1 nogil:
    """One of a TOKENS terminal's tokens. A stop token serves only if the grammar names it and nothing else."""
    cdef vector[uint32_t] ids
    cdef uint32_t token
    unpack(&terminal.tokens, self.tokens.words, &ids)
    for token in ids:
        if not is_among(&self.stops, token):
            text.push_back(token | WHOLE_TOKEN)
            return True
    if ids.empty() or terminal.excludes:
        return False
    text.push_back(ids[0] | WHOLE_TOKEN)
    return True


cdef int add_quote(Lexicon lexicon, const Terminal* terminal, Thread thread, vector[int]* text) except -1 nogil:
    """It follows the thread's first suffix, and stops as soon as it may."""
    cdef Thread after
    cdef uint8_t byte
    cdef bint is_between
    cdef const Suffixes* suffixes = terminal.suffixes
    while not terminal.quoted and not thread.depth and not suffixes.reaches[suffixes.starts[thread.low]]:
        thread.low += 1  # A terminal is never empty.
    while not is_whole(terminal, &thread) or not (thread.depth or terminal.quoted):
        after, byte, is_between = thread, c'"', thread.state.phase in (BEFORE_QUOTE, AT_CHAR)
        if not (terminal.quoted and is_between and step_quote(lexicon, terminal, &after, byte)):
            after, byte = thread, <uint8_t>symbol_at(terminal.suffixes, thread.low, thread.depth)
            step_quote(lexicon, terminal, &after, byte)
        text.push_back(byte)
        thread = after
    return 0


@cython.final
cdef class Speller:
    """`Program.lock` guards it. The methods that add to a text tell whether they knew what to add."""

    def __cinit__(self, Network network, stops):
        cdef const Node* child
        cdef int byte
        self.network, self.lexicon, self.tokens = network, network.tables.lexicon, network.tables.tokens
        self.stops, self.spells_all = sorted(stops), True
        for byte in range(LAST_LEAD + 1):
            child = child_of(self.tokens.root, byte)
            if child and text_token_at(self, child) >= 0:
                add_byte(&self.single, byte)
            elif byte <= LAST_ASCII or is_continuation(byte) or byte >= FIRST_LEAD:
                self.spells_all = False

    cdef int add_pattern(self, PatternState* state, int least, vector[int]* text) except -1 nogil:
        cdef const Transitions* onward
        cdef PatternState* target
        cdef int64_t rank, best_rank
        cdef int i, byte, best = 0, after, best_least = 0, most
        cdef ByteSet ranked  # the choices of the state that a byte with a token has stood for
        while least or not state.accepting:
            onward, best_rank = transitions_of(self.lexicon, state), -1
            fill_bytes(&ranked, False)
            for i in range(256):
                byte, after, most = PREFERRED[i], least, UNBOUNDED
                target = target_of(onward, byte)
                if not target or has_byte(&ranked, onward.choice[byte]) or not count_down(state, target, &after, &most):
                    continue
                if has_byte(&self.single, byte):
                    add_byte(&ranked, onward.choice[byte])
                # The fewest code points; then a byte that has a token; then one that is a whole character.
                rank = 0 if target.phase == AFTER_QUOTE else <int64_t>shortest_rest(target, after) + 1
                rank = 4 * rank + 2 * (not has_byte(&self.single, byte)) + (target.phase != AT_CHAR)
                if best_rank < 0 or rank < best_rank:
                    best, best_rank, best_least = byte, rank, after
            if best_rank < 0 or text.size() >= MOST_SYMBOLS:
                return False
            text.push_back(best)
            state, least = target_of(onward, best), best_least
        return True

    cdef int add_rest(self, const Terminal* terminal, const Thread* thread, vector[int]* text) except -1 nogil:
        """Of words, it takes the shortest, so a thread in a key must have been narrowed to one that may come."""
        cdef size_t begin = text.size()
        cdef const Span* word
        cdef int depth = thread.depth
        if terminal.kind == PATTERN:
            if not self.add_pattern(thread.state, thread.low, text):
                return False
            if terminal.most_tokens and text.size() > begin:
                text[0][text.size() - 1] |= CUT_AFTER
        elif terminal.kind == WORDS:
            word = &terminal.words.spans[shortest_word(terminal, thread)]
            text.insert(text.end(), word.data + depth, word.data + word.length)
        elif terminal.kind == SUBSTRING:
            while not depth or symbol_at(terminal.suffixes, thread.high - 1, depth) < STARTS_CHUNK:
                text.push_back(<uint8_t>symbol_at(terminal.suffixes, thread.high - 1, depth))
                depth += 1
        elif terminal.kind == QUOTE:
            add_quote(self.lexicon, terminal, thread[0], text)
        return True

    cdef int add_terminal(self, const Terminal* terminal, int word, vector[int]* text) except -1 nogil:
        """A whole terminal, which is never empty. `word` is the place of one of its words, or -1 for any."""
        cdef Thread thread = begin_thread(terminal, 0)
        cdef size_t begin = text.size()
        if word >= 0:
            thread.low, thread.high = word, word + 1
        if terminal.kind == TOKENS:
            if not add_token_of(self, terminal, text):
                return False
        elif terminal.kind == DICTATED:
            text.push_back(c"0")  # It stands in for a text that only the reader knows.
        else:
            if terminal.kind == PATTERN and not terminal.quoted:
                thread.low = max(thread.low, 1)
            if not self.add_rest(terminal, &thread, text):
                return False
        text[0][begin] |= OPENS_TERMINAL | flags_for(self.lexicon, terminal)
        text[0][begin] |= CUT_BEFORE if terminal.most_tokens else 0
        return True

    cdef int cut(self, const int* text, int length, vector[int]* tokens) except -1 nogil:
        """The fewest tokens that spell the text, or NO_ENDING. They are added to `tokens` unless that is NULL."""
        cdef const Node* node
        cdef int begin, end, token
        self.fewest.assign(length + 1, NO_ENDING)
        self.first.resize(length)
        self.fewest[length] = 0
        for begin in range(length - 1, -1, -1):
            if text[begin] & WHOLE_TOKEN:
                self.fewest[begin] = min(self.fewest[begin + 1] + 1, <int>NO_ENDING)
                self.first[begin] = Entry(text[begin] & VALUE_BITS, 1)
                continue
            node, end = self.tokens.root, begin
            while True:
                node = child_of(node, <uint8_t>text[end])
                end += 1
                if not node:
                    break
                if node.own and self.fewest[end] < NO_ENDING and self.fewest[end] < self.fewest[begin]:
                    token = text_token_at(self, node)
                    if token >= 0:  # Of equal cuts, the one that starts with the longest token is the most usual.
                        self.fewest[begin], self.first[begin] = self.fewest[end] + 1, Entry(token, end - begin)
                if end == length or text[end] & (WHOLE_TOKEN | CUT_BEFORE) or text[end - 1] & CUT_AFTER:
                    break
        begin = 0
        while tokens and begin < length and self.fewest[0] < NO_ENDING:
            tokens.push_back(self.first[begin].token)
            begin += self.first[begin].length
        return self.fewest[0]
