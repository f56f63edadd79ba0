"""Cuts text into tokens as the model's tokenizer would, from the vocabulary alone.

Tokenizers split text into pieces (a word, a run of marks, a run of blanks), and merge each piece's bytes pair by pair.
They number their tokens in the order of the merges, so an id serves as its rank. Their ways of splitting differ mostly
where no token spans the cut anyway. A wrong cut costs a draft, and nothing else.
"""

cimport cython
from libc.string cimport memcmp

from oc_backend.core.drafting.characters cimport is_blank, is_digit, is_letter, is_line_break, is_mark
from oc_backend.core.tokens.trie cimport Node, child_of, token_bytes, token_length
from oc_backend.core.tokens.utf8 cimport is_continuation

cdef enum:
    DIGIT_GROUP = 3
    LONGEST_PIECE = 64  # Merging takes time with the square of the length.
    SHORTEST_MARKER = 5


cdef inline int token_at(const Node* node) noexcept nogil:
    """Of tokens with the same bytes, the last: those before it are a tokenizer's fallback for single bytes."""
    cdef int token = -1, i
    for i in range(node.own):
        token = max(token, <int>node.entries[i].token)
    return NO_TOKEN if token < 0 else token


cdef int find_marker(Cutter self, const uint8_t* data, int length) noexcept nogil:
    """The token like `<tool_call>` that the text starts with, which tokenizers take whole, or NO_TOKEN."""
    cdef int token, i
    for token in self.named:
        i = token_length(self.tokens, token)
        if 0 < i <= length and memcmp(token_bytes(self.tokens, token), data, i) == 0:
            return token
    if data[0] == c"<":
        for i in range(SHORTEST_MARKER - 1, min(length, LONGEST_PIECE)):
            if data[i] == c">":
                return self.find(data, i + 1)
    return NO_TOKEN


cdef int end_of_blanks(Cutter self, const uint8_t* text, int start, int end) noexcept nogil:
    cdef int at = start, after_break = 0
    while at < end and is_blank(text[at]):
        at += 1
        if is_line_break(text[at - 1]):
            after_break = at
    if after_break and self.marks_take_breaks:
        return after_break
    if at - start > 1 and (at < end or text[at - 1] == c" "):  # The last one goes with what follows.
        return at - 1
    return at


cdef int end_of_piece(Cutter self, const uint8_t* text, int start, int end) noexcept nogil:
    cdef uint8_t first = text[start], second = text[start + 1] if start + 1 < end else c"\n"
    cdef int at = start
    if first == c" " and not is_blank(second) and (self.digits_take_space or not is_digit(second)):
        at += 1
    elif is_blank(first):
        return end_of_blanks(self, text, start, end)
    elif is_mark(first) and is_letter(second) and not is_mark(text[start - 1]):
        at += 1
    if is_letter(text[at]):
        while at < end and is_letter(text[at]):
            at += 1
    elif is_digit(text[at]):
        while at < end and is_digit(text[at]) and (self.digits_take_space or at - start < DIGIT_GROUP):
            at += 1
    else:
        at += 1
        while at < end and is_mark(text[at]) and find_marker(self, text + at, end - at) == NO_TOKEN:
            at += 1
        while at < end and self.marks_take_breaks and is_line_break(text[at]):
            at += 1
    return at


cdef inline void join(Cutter self, const uint8_t* data, size_t at) noexcept nogil:
    cdef Symbol* symbol = &self.symbols[at]
    symbol.joined = NO_TOKEN
    if at + 2 < self.symbols.size():
        symbol.joined = self.find(data + symbol.start, symbol[2].start - symbol.start)


cdef int merge(Cutter self, const uint8_t* data, int length) except -1 nogil:
    """Leave the piece's tokens in `symbols`, and after them one that marks its end."""
    cdef int start = 0, end
    cdef size_t at, best
    self.symbols.clear()
    while start < length:
        end = start + 1
        while end < length and is_continuation(data[end]):
            end += 1
        if end > start + 1 and self.find(data + start, end - start) == NO_TOKEN:
            end = start + 1
        self.symbols.push_back(Symbol(start, self.find(data + start, end - start), NO_TOKEN))
        start = end
    self.symbols.push_back(Symbol(length, NO_TOKEN, NO_TOKEN))
    for at in range(self.symbols.size()):
        join(self, data, at)
    while True:
        best = 0
        for at in range(self.symbols.size()):
            if self.symbols[at].joined < self.symbols[best].joined:
                best = at
        if self.symbols[best].joined == NO_TOKEN:
            return 0
        self.symbols[best].token = self.symbols[best].joined
        self.symbols.erase(self.symbols.begin() + best + 1)
        join(self, data, best)
        if best:
            join(self, data, best - 1)


@cython.final
cdef class Cutter:
    def __cinit__(self, Tokens tokens not None):
        self.tokens = tokens
        self.marks_take_breaks = self.find(b",\n", 2) != NO_TOKEN
        self.digits_take_space = self.find(b" 1", 2) != NO_TOKEN
        self.most_digits = DIGIT_GROUP if self.find(b"100", 3) != NO_TOKEN else 1

    cdef int find(self, const uint8_t* data, int length) noexcept nogil:
        """The text token with these bytes, or NO_TOKEN."""
        cdef const Node* node = self.tokens.root
        cdef int i
        for i in range(length):
            node = child_of(node, data[i])
            if not node:
                return NO_TOKEN
        return token_at(node)

    cdef int cut(self, const uint8_t* text, int start, int end, size_t most, vector[int]* out) except -1 nogil:
        """Append the tokens of text[start:end], up to `most` or a byte that has none. It reads text[start - 1] too."""
        cdef int token, piece_end
        cdef size_t at
        while start < end and out.size() < most:
            token = find_marker(self, text + start, end - start)
            if token != NO_TOKEN:
                piece_end = start + token_length(self.tokens, token)
            else:
                piece_end = min(end_of_piece(self, text, start, end), start + LONGEST_PIECE)
                token = self.find(text + start, piece_end - start)
            if token != NO_TOKEN:
                out.push_back(token)
            else:
                merge(self, text + start, piece_end - start)
                for at in range(min(self.symbols.size() - 1, most - out.size())):
                    if self.symbols[at].token == NO_TOKEN:
                        return 0
                    out.push_back(self.symbols[at].token)
            start = piece_end
        return 0
