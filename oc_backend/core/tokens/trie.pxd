cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memchr
from libcpp.vector cimport vector

from oc_backend.support.arena cimport Arena
from oc_backend.support.bytesets cimport ByteSet, add_byte, fill_bytes, has_byte

# Bytes are grouped into at most 64 classes, so that a set of classes is one word with a bit for each.
cdef enum:
    BROKEN = 1  # the class of bytes that are not UTF-8 where they stand

cdef enum:  # a token's traits
    IS_TEXT = 1
    HAS_QUOTE = 2
    HAS_PUNCTUATION = 4  # of JSON, or whitespace
    IS_BROKEN = 8  # not UTF-8


cdef struct Entry:
    uint32_t token
    int length  # the trie holds this many of the token's last bytes


cdef struct Node:
    Node* children  # their bytes follow them in memory
    Entry* entries  # of the whole subtree; the node's own come first
    uint64_t classes  # of the bytes below
    int total  # entries
    int own  # entries that end at this node
    uint16_t count  # children
    uint16_t depth  # bytes from the root
    uint16_t height  # bytes in the longest path below
    uint16_t large  # its place in `Tokens.large`, from 1; 0 if it has none


cdef uint64_t byte_class(uint8_t byte) noexcept nogil
cdef uint64_t classes_of_kinds(int kinds) noexcept nogil
cdef Node* copy_without(Arena* arena, const Node* node, const ByteSet* barred) except NULL nogil


@cython.final
cdef class Tokens:
    cdef object __weakref__
    cdef readonly object vocabulary
    cdef bytes text  # all tokens, one after another; `data` points into it
    cdef const uint8_t* data
    cdef vector[size_t] starts  # of each token in `text`, and then its end
    cdef vector[uint8_t] traits
    cdef int size
    cdef int words  # in a row
    cdef int height  # bytes in the longest token
    cdef Arena arena  # owns the vocabulary's trie, which never changes
    cdef Node* root
    cdef vector[Node*] large  # the nodes near the root that have many tokens below them
    cdef object slices  # theirs, which the first tables make
    cdef vector[vector[uint32_t]] before_quote  # for each byte, the tokens in which a quote follows it
    cdef ByteSet quoted  # the bytes for which there are any
    cdef dict spellings  # of the special tokens, once a grammar has asked for one

    cdef Node* build(self, Arena* arena, const vector[Entry]* entries) except NULL nogil
    cdef int find(self, token) except -1


cdef inline const uint8_t* labels_of(const Node* node) noexcept nogil:
    return <const uint8_t*>(node.children + node.count)


cdef inline Node* child_of(const Node* node, uint8_t byte) noexcept nogil:
    cdef const uint8_t* label
    if not node.count:
        return NULL
    label = <const uint8_t*>memchr(labels_of(node), byte, node.count)
    return node.children + (label - labels_of(node)) if label else NULL


cdef inline ByteSet first_bytes(const Node* node) noexcept nogil:
    cdef ByteSet found
    cdef int i
    fill_bytes(&found, False)
    for i in range(node.count):
        add_byte(&found, labels_of(node)[i])
    return found


cdef inline bint starts_with_any(const Node* node, const ByteSet* bytes_) noexcept nogil:
    cdef int i
    for i in range(node.count):
        if has_byte(bytes_, labels_of(node)[i]):
            return True
    return False


cdef inline bint is_within(uint64_t classes, uint64_t allowed) noexcept nogil:
    return not classes & ~allowed


cdef inline const uint8_t* token_bytes(Tokens tokens, int token) noexcept nogil:
    return tokens.data + tokens.starts[token]


cdef inline size_t token_length(Tokens tokens, int token) noexcept nogil:
    return tokens.starts[token + 1] - tokens.starts[token]


cdef inline const uint8_t* last_bytes(Tokens tokens, int token, int count) noexcept nogil:
    return tokens.data + tokens.starts[token + 1] - count


cdef inline bint is_text(Tokens tokens, int token) noexcept nogil:
    return tokens.traits[token] & IS_TEXT
