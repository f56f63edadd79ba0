"""The vocabulary as the core sees it: each token's bytes, and a trie of the tokens that count as text.

The same builder makes tries of token remainders, so whatever walks the vocabulary can walk those too.
"""

cimport cython
from libc.string cimport memcpy, memset

from oc_backend.core.tokens.letters cimport PLAIN, SIGN, is_sign, kind_of_byte
from oc_backend.core.tokens.utf8 cimport LAST_ASCII, is_continuation
from oc_backend.support.arena cimport allocate, keep

import codecs

from oc_backend.errors import MalformedError, UnsupportedError

cdef enum:
    MOST_TOKEN_BYTES = 2048  # walks recurse this deep on the C stack
    LARGE_NODE = 64  # tokens; fewer in a vocabulary of under so many times so many
    LARGE_DEPTH = 3
    MOST_LARGE = 0xFFFF
    FEW_RESTS = 24  # are sorted by insertion
    SYMBOLS = 257  # the end of a token, and each byte

cdef uint64_t CLASSES[256]
cdef uint64_t KIND_CLASSES[PLAIN + 1]


cdef int name_classes() except -1:
    """Group the bytes that patterns rarely tell apart. A continuation byte is covered by its lead byte's class."""
    groups = [b"abcdef", b"ghijklmnopqrstuvwxyz", b"ABCDEF", b"GHIJKLMNOPQRSTUVWXYZ", b"0123456789"]
    groups += [bytes([byte]) for byte in range(0x20, 0x80) if not chr(byte).isalnum()]
    groups += [range(0x20), b"\n", b"\r", b"\t"]
    groups += [range(0xC2, 0xE0), range(0xE0, 0xF0), range(0xF0, 0xF5), b"\xc2", b"\xe1", b"\xe2", b"\xe3", b"\xef"]
    for byte in range(0xC0, 256):
        CLASSES[byte] = BROKEN
    for number, group in enumerate(groups, 1):
        for byte in group:
            CLASSES[byte] = 1 << number
    for kinds in range(PLAIN + 1):
        for byte in range(256):
            if kinds & (SIGN if is_sign(byte) else kind_of_byte(byte)):
                KIND_CLASSES[kinds] |= CLASSES[byte] & ~<uint64_t>BROKEN
    return 0


name_classes()


cdef uint64_t byte_class(uint8_t byte) noexcept nogil:
    return CLASSES[byte]


cdef uint64_t classes_of_kinds(int kinds) noexcept nogil:
    """The classes of the bytes that characters of these kinds start with."""
    return KIND_CLASSES[kinds]


cdef bint is_broken(bytes token) except -1:
    """Whether it is not UTF-8, leaving aside a character that is cut off at either end."""
    try:
        codecs.utf_8_decode(token.lstrip(CONTINUATIONS), "strict", False)
    except UnicodeDecodeError:
        return True
    # The decoder lets the first two bytes of a surrogate pass.
    return len(token) >= 2 and token[len(token) - 2] == 0xED and token[len(token) - 1] >= 0xA0


CONTINUATIONS = bytes(range(0x80, 0xC0))


cdef struct Rest:
    # An entry, while a trie is built.
    const uint8_t* data
    Entry entry


cdef struct Scratch:
    Rest* rests
    int places[SYMBOLS]


cdef inline int symbol_of(const Rest* rest, int depth) noexcept nogil:
    return rest.data[depth] + 1 if depth < rest.entry.length else 0


cdef void deal(Rest* rests, Scratch* scratch, int count, int depth) noexcept nogil:
    cdef int* places = scratch.places
    cdef Rest* spare = scratch.rests
    cdef int i, total = 0
    memset(places, 0, sizeof(scratch.places))
    for i in range(count):
        places[symbol_of(rests + i, depth)] += 1
    for i in range(SYMBOLS):
        places[i], total = total, total + places[i]
    for i in range(count):
        spare[places[symbol_of(rests + i, depth)]] = rests[i]
        places[symbol_of(rests + i, depth)] += 1
    memcpy(rests, spare, count * sizeof(Rest))


cdef inline void sort_rests(Rest* rests, Scratch* scratch, int count, int depth) noexcept nogil:
    """A stable sort by the symbol at one depth."""
    cdef Rest moved
    cdef int i, at
    if count > FEW_RESTS:
        deal(rests, scratch, count, depth)
        return
    for i in range(1, count):
        moved, at = rests[i], i
        while at and symbol_of(&moved, depth) < symbol_of(rests + at - 1, depth):
            rests[at] = rests[at - 1]
            at -= 1
        rests[at] = moved


cdef int grow(Tokens tokens, Arena* arena, Node* node, Rest* rests, Scratch* scratch, uint64_t* above) except -1 nogil:
    """Sort the node's entries, build its subtree, and add to the classes `above` it."""
    cdef int depth = node.depth, at, end, count = 0
    cdef uint64_t classes = 0
    cdef uint8_t byte
    cdef Node* child
    if node.total > 1:
        sort_rests(rests, scratch, node.total, depth)
    while node.own < node.total and rests[node.own].entry.length == depth:
        node.entries[node.own] = rests[node.own].entry
        classes |= BROKEN if tokens.traits[rests[node.own].entry.token] & IS_BROKEN else 0
        node.own += 1
    for at in range(node.own, node.total):
        node.count += at == node.own or rests[at].data[depth] != rests[at - 1].data[depth]
    if node.count:
        node.children = <Node*>allocate(arena, node.count * (sizeof(Node) + 1))
    at = node.own
    while at < node.total:
        byte, end, child = rests[at].data[depth], at, node.children + count
        while end < node.total and rests[end].data[depth] == byte:
            end += 1
        (<uint8_t*>labels_of(node))[count] = byte
        child.entries, child.total, child.depth = node.entries + at, end - at, depth + 1
        classes |= CLASSES[byte]
        grow(tokens, arena, child, rests + at, scratch, &classes)
        node.height = max(node.height, <uint16_t>(child.height + 1))
        if is_continuation(byte):  # The node lies inside a character, so no class speaks for what is below it.
            node.classes = BROKEN
        at, count = end, count + 1
    node.classes |= classes
    above[0] |= classes
    return 0


cdef Node* copy_without(Arena* arena, const Node* node, const ByteSet* barred) except NULL nogil:
    """The node less some children, to start a walk from. It shares their subtrees, and its entries are still all."""
    cdef Node* copy = <Node*>keep(arena, node, sizeof(Node))
    cdef int i, kept = 0
    copy.large = 0
    for i in range(node.count):
        copy.count -= has_byte(barred, labels_of(node)[i])
    copy.children = <Node*>allocate(arena, copy.count * (sizeof(Node) + 1))
    for i in range(node.count):
        if not has_byte(barred, labels_of(node)[i]):
            copy.children[kept] = node.children[i]
            (<uint8_t*>labels_of(copy))[kept] = labels_of(node)[i]
            kept += 1
    return copy


cdef int list_large(Tokens self, Node* node) except -1:
    cdef int i
    if node.count and node.total >= min(<int>LARGE_NODE, self.size // LARGE_NODE) and self.large.size() < MOST_LARGE:
        self.large.push_back(node)
        node.large = self.large.size()
        for i in range(node.count if node.depth < LARGE_DEPTH else 0):
            if labels_of(node)[i] <= LAST_ASCII:
                list_large(self, node.children + i)
    return 0


cdef int describe(Tokens self, int number, bytes token) except -1:
    """Note the traits of a text token."""
    cdef const uint8_t* data = token
    cdef int length = len(token), traits = IS_TEXT, i
    if length > MOST_TOKEN_BYTES:
        raise UnsupportedError(f"token {number} has {length:,} bytes, over the limit of {MOST_TOKEN_BYTES}")
    if not token.isascii() and is_broken(token):
        traits |= IS_BROKEN
    for i in range(length):
        if data[i] in b",:[]{} \t\r\n":
            traits |= HAS_PUNCTUATION
        elif data[i] == c'"':
            traits |= HAS_QUOTE
            if i:
                self.before_quote[data[i - 1]].push_back(number)
                add_byte(&self.quoted, data[i - 1])
    self.traits[number] = traits
    self.height = max(self.height, length)
    return 0


@cython.final
cdef class Tokens:
    """Immutable once made, so threads and generations share it without a lock."""

    def __cinit__(self, vocabulary):
        cdef vector[Entry] entries
        cdef bytes token
        cdef int number
        special = vocabulary.special_ids
        self.vocabulary = vocabulary
        self.data = self.text = b"".join(vocabulary.tokens)
        self.size, self.words = vocabulary.size, (vocabulary.size + 31) // 32
        self.before_quote.resize(256)
        self.starts.push_back(0)
        self.traits.resize(self.size)
        for number, token in enumerate(vocabulary.tokens):
            self.starts.push_back(self.starts.back() + len(token))
            if token and number not in special:
                describe(self, number, token)
                entries.push_back(Entry(number, len(token)))
        self.root = self.build(&self.arena, &entries)
        list_large(self, self.root)

    cdef Node* build(self, Arena* arena, const vector[Entry]* entries) except NULL nogil:
        cdef Node* root = <Node*>allocate(arena, sizeof(Node))
        cdef vector[Rest] rests
        cdef Scratch scratch
        cdef uint64_t classes = 0
        cdef size_t i
        rests.resize(2 * entries.size())
        for i in range(entries.size()):
            rests[i] = Rest(last_bytes(self, entries[0][i].token, entries[0][i].length), entries[0][i])
        root.entries, root.total = <Entry*>allocate(arena, entries.size() * sizeof(Entry)), entries.size()
        scratch.rests = rests.data() + entries.size()
        grow(self, arena, root, rests.data(), &scratch, &classes)
        return root

    cdef int find(self, token) except -1:
        """The id of a token that a grammar gives by id or by spelling. A special token wins over a text token."""
        if not isinstance(token, str):
            if not 0 <= token < self.size:
                raise MalformedError(f"there is no token {token}: ids run from 0 to {self.size - 1}")
            return token
        if self.spellings is None:
            tokens = self.vocabulary.tokens
            self.spellings = {tokens[number]: number for number in sorted(self.vocabulary.special_ids, reverse=True)}
        spelling = token.encode(errors="surrogatepass")
        if spelling and spelling in self.spellings:
            return self.spellings[spelling]
        cdef Node* node = self.root
        for byte in spelling:
            node = child_of(node, byte) if node else NULL
        if not node or not node.own:
            raise MalformedError(f"no token is spelled {token[:40]!r}", hint="Give its id, or write it as text")
        return node.entries[0].token
