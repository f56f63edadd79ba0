"""Walks a trie of tokens with words, a substring or a quote.

These have no tables, so that their text stays out of what constraints share.
"""

from libc.stdint cimport uint8_t

from oc_backend.core.lexer.lexemes cimport AT_CHAR, BEFORE_QUOTE
from oc_backend.core.machines.threads cimport is_whole, may_come, step_quote, step_suffixes
from oc_backend.core.network.network cimport QUOTE, WORDS
from oc_backend.core.tokens.suffixes cimport STARTS_CHUNK, TEXT_END, Suffixes, end_of_symbol, symbol_at
from oc_backend.core.tokens.trie cimport child_of, labels_of, starts_with_any
from oc_backend.core.tokens.words cimport Span, first_from

cdef enum:
    NODE_WORK = 4
    FEW_CHILDREN = 2


cdef int walk_words(
    Machine machine, const Terminal* terminal, const Thread* thread, const Node* node, Finds* finds
) except -1 nogil:
    cdef const Span* spans = terminal.words.spans
    cdef int at = thread.low + is_whole(terminal, thread)
    cdef uint8_t byte
    cdef Thread after
    cdef Node* child
    while at < thread.high:  # once for each next byte
        byte = spans[at].data[thread.depth]
        after = Thread(NULL, thread.start, at, thread.high, thread.depth + 1)
        at = after.high = first_from(spans, at + 1, thread.high, thread.depth, byte + 1)
        child = child_of(node, byte)
        if child and may_come(machine, terminal, &after):
            enter(machine, terminal, &after, child, finds)
    return 0


cdef inline bint has_fewer_branches(const Node* node, const Thread* thread) noexcept nogil:
    """Whether it is quicker to go by the node's children than by the thread's suffixes."""
    return node.count <= FEW_CHILDREN < thread.high - thread.low


cdef int walk_suffixes(
    Machine machine, const Terminal* terminal, const Thread* thread, const Node* node, Finds* finds
) except -1 nogil:
    cdef const Suffixes* suffixes = terminal.suffixes
    cdef int at = thread.low, symbol, i
    cdef Thread after
    cdef Node* child
    if has_fewer_branches(node, thread):
        for i in range(2 * node.count):
            after = thread[0]
            if step_suffixes(suffixes, &after, labels_of(node)[i // 2] | (STARTS_CHUNK if i % 2 else 0)):
                enter(machine, terminal, &after, node.children + i // 2, finds)
        return 0
    while at < thread.high:  # once for each next symbol
        symbol = symbol_at(suffixes, at, thread.depth)
        after = Thread(NULL, thread.start, at, end_of_symbol(suffixes, at, thread.high, thread.depth), thread.depth + 1)
        at, child = after.high, child_of(node, <uint8_t>symbol)
        if child and symbol != TEXT_END:
            enter(machine, terminal, &after, child, finds)
    return 0


cdef int walk_quote(
    Machine machine, const Terminal* terminal, const Thread* thread, const Node* node, Finds* finds
) except -1 nogil:
    cdef int at = thread.low, symbol, i
    cdef Thread after
    if thread.state.phase == BEFORE_QUOTE or has_fewer_branches(node, thread):
        for i in range(node.count):
            enter_quote(machine, terminal, thread[0], node.children + i, labels_of(node)[i], finds)
        return 0
    if terminal.quoted and thread.state.phase == AT_CHAR:
        enter_quote(machine, terminal, thread[0], child_of(node, c'"'), c'"', finds)
    while at < thread.high:  # once for each next symbol
        symbol, after = symbol_at(terminal.suffixes, at, thread.depth), thread[0]
        after.low = at
        at = after.high = end_of_symbol(terminal.suffixes, at, thread.high, thread.depth)
        if symbol != TEXT_END:
            enter_quote(machine, terminal, after, child_of(node, <uint8_t>symbol), <uint8_t>symbol, finds)
    return 0


cdef inline int enter_quote(
    Machine machine, const Terminal* terminal, Thread thread, const Node* child, uint8_t byte, Finds* finds
) except -1 nogil:
    if child and step_quote(machine.network.tables.lexicon, terminal, &thread, byte):
        enter(machine, terminal, &thread, child, finds)
    return 0


cdef int enter(
    Machine machine, const Terminal* terminal, const Thread* thread, const Node* node, Finds* finds
) except -1 nogil:
    """Add the tokens from a node down, whose byte the thread has just taken."""
    cdef int i
    finds.work += NODE_WORK
    for i in range(node.own):
        finds.tokens.push_back(node.entries[i].token)
    if finds.stops and node.own:
        finds.stops.push_back(Stop(thread[0], node))
    if node.count:
        walk_literally(machine, terminal, thread, node, finds)
        if starts_with_any(node, &terminal.follow) and is_whole(terminal, thread):
            finds.ends.push_back(Stop(thread[0], node))
    return 0


cdef int walk_literally(
    Machine machine, const Terminal* terminal, const Thread* thread, const Node* node, Finds* finds
) except -1 nogil:
    """Add the tokens below a node that the thread has reached."""
    if terminal.kind == WORDS:
        return walk_words(machine, terminal, thread, node, finds)
    if terminal.kind == QUOTE:
        return walk_quote(machine, terminal, thread, node, finds)
    return walk_suffixes(machine, terminal, thread, node, finds)
