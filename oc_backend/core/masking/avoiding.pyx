"""Finds the tokens after which a listed value could only become a forbidden one, without trying all the others.

Such a token spells a part of a forbidden text. So where the rules can list those texts, and each value has one
spelling, it is enough to follow them through the value's terminal and the vocabulary.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from oc_backend.core.machines.machine cimport shift
from oc_backend.core.machines.threads cimport is_whole
from oc_backend.core.masking.reader cimport spend, terminal_of
from oc_backend.core.network.network cimport DICTATED, PATTERN, WORDS, Terminal
from oc_backend.core.rules.memory cimport is_in_string, is_risky
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.rules.texts cimport find_next_bytes, step_text
from oc_backend.core.tokens.trie cimport Node, child_of
from oc_backend.core.tokens.words cimport Span, first_from, sort_spans
from oc_backend.grammar.terminals cimport KEY, ONE_SPELLING
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, drop_byte, next_byte

cdef enum:
    LONGEST_FOLLOWED = 2048  # bytes of a forbidden text; the walk recurses this deep


cdef struct Walk:
    const Terminal* terminal
    const Span* forbidden  # sorted
    vector[uint32_t]* found


cdef struct Stretch:
    # The forbidden texts that share their first `depth` bytes with the value so far.
    int low
    int high
    int depth


cdef inline void* dictator_of(Reader reader, const Terminal* terminal) noexcept nogil:
    """Its rule, or else any one, since only a DICTATED terminal's is asked."""
    return <void*>reader.program.rules[terminal.own_check if terminal.kind == DICTATED else 0]


cdef inline int step(Reader reader, const Terminal* terminal, Thread* thread, uint8_t byte) except -1 nogil:
    cdef void* dictator = dictator_of(reader, terminal)
    return step_text(reader.network.tables.lexicon, <Rule>dictator, reader.memory, terminal, thread, byte)


cdef inline bint has_more_words(const Terminal* terminal, const Thread* thread, int count) noexcept nogil:
    return terminal.kind == WORDS and thread.high - thread.low > count


cdef int is_word_dead(const Walk* walk, const Span* word, Stretch texts, const Node* node) except -1 nogil:
    """As `is_dead`, where one word is left."""
    cdef int at, i
    for at in range(texts.low, texts.high):
        if walk.forbidden[at].length == word.length and memcmp(walk.forbidden[at].data, word.data, word.length) == 0:
            break
    else:
        return False
    for at in range(texts.depth, word.length):
        node = child_of(node, word.data[at]) if node else NULL
        for i in range(node.own if node else 0):
            walk.found.push_back(node.entries[i].token)
    return True


cdef int can_leave(Reader reader, const Walk* walk, const Thread* thread, Stretch texts) except -1 nogil:
    """Whether the value can end here, or take a next byte, in a way that none of the texts does."""
    cdef const Terminal* terminal = walk.terminal
    cdef void* dictator = dictator_of(reader, terminal)
    cdef int at = first_from(walk.forbidden, texts.low, texts.high, texts.depth, 0), byte
    cdef ByteSet onward
    cdef Thread after
    if has_more_words(terminal, thread, texts.high - texts.low):
        return True
    if at == texts.low and is_whole(terminal, thread):
        return True
    find_next_bytes(reader.network.tables.lexicon, <Rule>dictator, reader.memory, terminal, thread, &onward)
    while at < texts.high:
        byte = walk.forbidden[at].data[texts.depth]
        drop_byte(&onward, byte)
        at = first_from(walk.forbidden, at + 1, texts.high, texts.depth, byte + 1)
    byte = next_byte(&onward, 0)
    while byte != NO_BYTE:
        after = thread[0]
        if step(reader, terminal, &after, byte):
            return True
        byte = next_byte(&onward, byte + 1)
    return False


cdef int is_dead(
    Reader reader, const Walk* walk, const Thread* thread, Stretch texts, const Node* node
) except -1 nogil:
    """Whether the value can only become one of the texts. It also finds the dead tokens below the node, if any."""
    cdef bint dead
    cdef Stretch longer = Stretch(0, first_from(walk.forbidden, texts.low, texts.high, texts.depth, 0), texts.depth + 1)
    cdef const Node* child
    cdef Thread after
    cdef int byte, i
    spend(reader, 2)
    if walk.terminal.kind == WORDS and thread.high - thread.low == 1:
        return is_word_dead(walk, walk.terminal.words.spans + thread.low, texts, node)
    dead = not can_leave(reader, walk, thread, texts)
    while longer.high < texts.high and (dead or node):
        longer.low, byte = longer.high, walk.forbidden[longer.high].data[texts.depth]
        longer.high = first_from(walk.forbidden, longer.low + 1, texts.high, texts.depth, byte + 1)
        after, child = thread[0], child_of(node, byte) if node else NULL
        if not (dead or child) or not step(reader, walk.terminal, &after, byte):
            continue
        if not is_dead(reader, walk, &after, longer, child):
            dead = False
        elif child:
            for i in range(child.own):
                walk.found.push_back(child.entries[i].token)
    return dead


cdef int list_forbidden(Reader reader, int start, vector[Span]* texts) except -1 nogil:
    """Add what the checks after a value forbid. That is exact if they are the same whatever comes next."""
    cdef int position = shift(reader.machine, start), known = THESE_ARE_DEAD, at, check
    cdef const Terminal* last = NULL
    cdef const Terminal* following
    cdef size_t count
    for at in range(reader.machine.positions[position].first, reader.machine.positions[position].end):
        following = terminal_of(reader, reader.machine.listed[at])
        if last and following.first_check == last.first_check and following.end_check == last.end_check:
            continue
        if last:
            known = OTHERS_ARE_LIVE
        for check in range(following.first_check, following.end_check):
            count = texts.size()
            if not (<Rule>reader.program.rules[check]).add_forbidden(reader.memory, texts):
                return NOTHING_KNOWN
            if texts.size() > count:  # in case the value turns out dead
                reader.blame, reader.blamed_start = check, start
        last = following
    return known


cdef int list_rivals(Reader reader, const Thread* thread, int written, vector[Span]* texts) except -1 nogil:
    """List the forbidden texts that start with the bytes of the value so far, and tell how well they are known."""
    cdef const Terminal* terminal = terminal_of(reader, thread.start)
    cdef const uint8_t* value = reader.memory.text.data() + reader.memory.cursor.value_begin
    cdef size_t kept = 0
    cdef Span text
    cdef int known
    if not terminal.roles & ONE_SPELLING and (terminal.is_governed or not terminal.quoted):
        return NOTHING_KNOWN
    if is_risky(&reader.memory.cursor, reader.memory.cursor.top.outer_risk):
        return NOTHING_KNOWN
    known = list_forbidden(reader, thread.start, texts)
    spend(reader, texts.size() // 4)
    for text in texts[0]:
        if text.length > written and memcmp(text.data, value, written) == 0:
            if text.length > LONGEST_FOLLOWED:
                return NOTHING_KNOWN
            texts[0][kept] = text
            kept += 1
    texts.resize(kept)
    return known


cdef int follow_rivals(
    Reader reader, const Thread* thread, int written, vector[Span]* texts, const Node* node, vector[uint32_t]* found
) except -1 nogil:
    cdef Walk walk = Walk(terminal_of(reader, thread.start), texts.data(), found)
    if texts.empty() or (not node and has_more_words(walk.terminal, thread, texts.size())):
        return False
    sort_spans(texts)
    return is_dead(reader, &walk, thread, Stretch(0, texts.size(), written), node)


cdef int find_dead_tokens(Reader reader, const Thread* thread, bint has_begun, vector[uint32_t]* found) except -1 nogil:
    """For a thread in a value that is at risk, add some tokens, and tell what is then known."""
    cdef int written = reader.memory.text.size() - reader.memory.cursor.value_begin if has_begun else 0
    cdef vector[Span] texts
    cdef int known = list_rivals(reader, thread, written, &texts)
    if known != NOTHING_KNOWN:
        follow_rivals(reader, thread, written, &texts, reader.network.tables.tokens.root, found)
    return known


cdef int judge_listed(Reader reader, bint* is_live) except -1 nogil:
    """Tell whether it knows if the value at risk can be finished, as it does for one thread in a listed string."""
    cdef const Thread* thread = &reader.threads[reader.first]
    cdef const Terminal* terminal = terminal_of(reader, thread.start)
    cdef int written = reader.memory.text.size() - reader.memory.cursor.value_begin
    cdef vector[Span] texts
    if reader.threads.size() - reader.first > 1 or terminal.kind == PATTERN or terminal.action == KEY:
        return False
    if not is_in_string(&reader.memory.cursor) or list_rivals(reader, thread, written, &texts) != THESE_ARE_DEAD:
        return False
    is_live[0] = not follow_rivals(reader, thread, written, &texts, NULL, NULL)
    return True
