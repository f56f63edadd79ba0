"""Slices of the vocabulary: for each large node of the trie, the tokens that have only letters left.

Nine tokens in ten are such words, and most patterns treat all words of one length alike. A table then takes them
together, and walks only the other tokens. Many patterns treat digits, spaces and punctuation alike too, and for those
one slice has nearly all of the vocabulary.
"""

cimport cython
from libc.stdint cimport uint8_t

from oc_backend.core.tokens.letters cimport (
    ANY_LETTER, CASED, LOWER, SIGN, UPPER, WIDE, is_sign, is_wide_letter, kind_of_byte,
)
from oc_backend.core.tokens.parts cimport new_row, set_bit
from oc_backend.core.tokens.trie cimport Entry, Tokens, last_bytes, token_bytes
from oc_backend.core.tokens.utf8 cimport CONTINUATION_BITS, FIRST_LEAD, LAST_LEAD, Lead, is_continuation, read_lead
from oc_backend.support.arena cimport allocate

cdef enum:
    WORDS_PER_ID = 4  # A group has a row if that is at most so many words for each of its ids.

# A word with a wide letter counts as having every kind.
cdef int[GROUPS] GROUP_KINDS = [LOWER, UPPER, CASED, ANY_LETTER]


cdef struct Word:
    uint32_t token
    int kinds  # 0 if it has a character of none
    int length  # in code points


cdef int wide_letter_size(const uint8_t* data, int length) noexcept nogil:
    """The bytes in the wide letter that the text starts with, or 0."""
    cdef Lead lead
    cdef int code, i
    if not FIRST_LEAD <= data[0] <= LAST_LEAD:
        return 0
    lead = read_lead(data[0])
    code = lead.base
    for i in range(1, lead.need + 1):
        if i == length or not is_continuation(data[i]):
            return 0
        code |= (data[i] & 0x3F) << CONTINUATION_BITS * (lead.need - i)
    return lead.need + 1 if lead.first <= code <= lead.last and is_wide_letter(code) else 0


cdef Word read_word(uint32_t token, const uint8_t* data, int length) noexcept nogil:
    cdef Word word = Word(token, 0, 0)
    cdef int at = 0, kind, size
    while at < length:
        kind = SIGN if is_sign(data[at]) else kind_of_byte(data[at])
        size = wide_letter_size(data + at, length - at) if kind == WIDE else kind != 0
        if not size:
            return Word(token, 0, 0)
        word.kinds |= ANY_LETTER if kind == WIDE else kind
        word.length += 1
        at += size
    return word


cdef int fill_group(Arena* arena, Group* group, const vector[Word]* words, int longest, int row_words) except -1:
    """Sort its words by counting them."""
    cdef int* ends = <int*>allocate(arena, (longest + 1) * sizeof(int))
    cdef uint32_t* ids = <uint32_t*>allocate(arena, words.size() * sizeof(uint32_t))
    cdef uint32_t* row = new_row(arena, row_words) if words.size() * WORDS_PER_ID >= <size_t>row_words else NULL
    cdef int length, count = 0
    cdef size_t i
    for i in range(words.size()):
        ends[words[0][i].length] += 1
    for length in range(longest + 1):  # For now, where each length starts.
        ends[length], count = count, count + ends[length]
    for i in range(words.size()):
        ids[ends[words[0][i].length]] = words[0][i].token
        ends[words[0][i].length] += 1
        if row:
            set_bit(row, words[0][i].token)
    group.ids, group.ends, group.row = ids, ends, row
    return 0


cdef int cut(Tokens tokens, Arena* arena, const Node* node, Slice* made) except -1:
    cdef vector[vector[Word]] words = vector[vector[Word]](ANY_LETTER + 1)  # by their kinds
    cdef vector[Entry] others
    cdef const uint8_t* rest
    cdef Entry entry
    cdef Word word
    cdef int i
    for i in range(node.own, node.total):
        entry = node.entries[i]
        rest = last_bytes(tokens, entry.token, entry.length - node.depth)
        word = read_word(entry.token, rest, entry.length - node.depth)
        if word.kinds and not word.kinds & SIGN:
            words[word.kinds].push_back(word)
            made.longest = max(made.longest, word.length)
        elif kind_of_byte(rest[0]):
            others.push_back(entry)
    for i in range(GROUPS):
        made.groups[i].kinds = GROUP_KINDS[i]
        fill_group(arena, &made.groups[i], &words[GROUP_KINDS[i]], made.longest, tokens.words)
    if not others.empty():
        made.others = tokens.build(arena, &others)
        while made.others.depth < node.depth:
            made.others = made.others.children
    return 0


cdef bint is_quotable(const uint8_t* data, int length) noexcept nogil:
    cdef int at = 0
    while at < length and data[at] >= c" " and data[at] != c'"':
        at += 1
    return at == length or data[at] == c'"'


cdef int cut_plain(Slices self, Tokens tokens) except -1:
    cdef vector[Word] words
    cdef vector[Entry] others, quotable
    cdef Entry entry
    cdef Word word
    cdef int i
    for i in range(tokens.root.total):
        entry = tokens.root.entries[i]
        word = read_word(entry.token, token_bytes(tokens, entry.token), entry.length)
        if word.kinds:
            words.push_back(word)
            self.longest_plain = max(self.longest_plain, word.length)
        else:
            others.push_back(entry)
            if is_quotable(token_bytes(tokens, entry.token), entry.length):
                quotable.push_back(entry)
    self.others, self.quotable = tokens.build(&self.arena, &others), tokens.build(&self.arena, &quotable)
    return fill_group(&self.arena, &self.plain, &words, self.longest_plain, tokens.words)


@cython.final
cdef class Slices:
    """Immutable once made."""

    def __cinit__(self, Tokens tokens not None):
        cdef size_t i
        cut_plain(self, tokens)
        self.each.resize(tokens.large.size())
        for i in range(tokens.large.size()):
            cut(tokens, &self.arena, tokens.large[i], &self.each[i])
