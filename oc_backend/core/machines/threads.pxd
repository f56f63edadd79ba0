# A thread is one reading of the text that is inside a terminal. These step it through all but a dictated one.

from libc.stdint cimport uint8_t

from oc_backend.core.lexer.lexemes cimport (
    AFTER_QUOTE, AT_CHAR, BEFORE_QUOTE, Lexicon, PatternState, count_down, target_of, transitions_of,
)
from oc_backend.core.machines.machine cimport Machine, shift
from oc_backend.core.network.network cimport PATTERN, QUOTE, SUBSTRING, WORDS, Terminal
from oc_backend.core.tokens.suffixes cimport (
    STARTS_CHUNK, Suffixes, add_next_symbols, end_of_symbol, first_suffix_from, symbol_at,
)
from oc_backend.core.tokens.words cimport Span, first_from
from oc_backend.grammar.terminals cimport BY_WORD, KEY, LONGEST
from oc_backend.support.bytesets cimport ByteSet, add_byte, add_bytes, has_byte


cdef struct Thread:
    # Its place in the terminal depends on the kind:
    #
    #              state     low, high                          depth
    #   PATTERN    its own   the bounds on code points to come  tokens read, under a token limit
    #   WORDS      NULL      the words that are still open      bytes read
    #   SUBSTRING  NULL      the suffixes that are still open   bytes read
    #   QUOTE      its own   the same; none once it is closed   bytes read of the text
    #   DICTATED   NULL      the rule's own; equal if whole     0
    #   TOKENS     NULL      0                                  0
    #
    # It has no padding, so threads are compared as bytes.
    PatternState* state
    int start  # the machine's `Start` that it reads
    int low
    int high
    int depth


cdef inline Thread begin_thread(const Terminal* terminal, int start) noexcept nogil:
    if terminal.kind == PATTERN:
        return Thread(terminal.state, start, terminal.least, terminal.most, 0)
    return Thread(terminal.state, start, 0, terminal.suffixes.count if terminal.suffixes else terminal.words.count, 0)


cdef inline int step_pattern(Lexicon lexicon, Thread* thread, uint8_t byte) except -1 nogil:
    cdef PatternState* source = thread.state
    thread.state = target_of(transitions_of(lexicon, source), byte)
    return thread.state != NULL and count_down(source, thread.state, &thread.low, &thread.high)


cdef inline bint step_words(const Span* spans, Thread* thread, uint8_t byte) noexcept nogil:
    thread.low = first_from(spans, thread.low, thread.high, thread.depth, byte)
    thread.high = first_from(spans, thread.low, thread.high, thread.depth, byte + 1)
    thread.depth += 1
    return thread.low < thread.high


cdef inline bint step_suffixes(const Suffixes* suffixes, Thread* thread, int symbol) noexcept nogil:
    # A byte may go on in a chunk or start the next, so a thread has a successor for each of its two symbols.
    thread.low = first_suffix_from(suffixes, thread.low, thread.high, thread.depth, symbol)
    if thread.low == thread.high or symbol_at(suffixes, thread.low, thread.depth) != symbol:
        return False
    thread.high = end_of_symbol(suffixes, thread.low, thread.high, thread.depth)
    thread.depth += 1
    return True


cdef inline bint is_long_enough(const Terminal* terminal, const Thread* thread) noexcept nogil:
    # Whether a quote has its least code points.
    cdef int count = 0, at = 0
    while count < terminal.least and at < thread.depth:
        count += symbol_at(terminal.suffixes, thread.low, at) >= STARTS_CHUNK
        at += 1
    return count >= terminal.least


cdef inline int step_quote(Lexicon lexicon, const Terminal* terminal, Thread* thread, uint8_t byte) except -1 nogil:
    # The first of a thread's suffixes always reaches a match, so a quote can be finished by following that one.
    cdef const Suffixes* suffixes = terminal.suffixes
    cdef int phase = thread.state.phase, symbol = byte | (STARTS_CHUNK if phase == AT_CHAR else 0)
    thread.state = target_of(transitions_of(lexicon, thread.state), byte)
    if not thread.state or phase == BEFORE_QUOTE:
        return thread.state != NULL
    if thread.state.phase == AFTER_QUOTE:
        if not is_long_enough(terminal, thread):
            return False
        thread.low = thread.high = thread.depth = 0
        return True
    if symbol_at(suffixes, thread.low, thread.depth) == symbol == symbol_at(suffixes, thread.high - 1, thread.depth):
        thread.depth += 1
    elif not step_suffixes(suffixes, thread, symbol):
        return False
    while thread.low < thread.high and suffixes.reaches[suffixes.starts[thread.low]] < thread.depth:
        thread.low += 1
    return thread.low < thread.high


cdef inline bint is_out_of_tokens(const Terminal* terminal, const Thread* thread) noexcept nogil:
    return terminal.most_tokens and thread.depth >= terminal.most_tokens


cdef inline int find_barred_bytes(
    Lexicon lexicon, const Terminal* terminal, const Thread* thread, const ByteSet** barred
) except -1 nogil:
    # Whether there are bytes before which a thread may not end. If not, `barred` is NULL.
    barred[0] = NULL
    if terminal.roles & LONGEST and thread.state and not is_out_of_tokens(terminal, thread):
        barred[0] = &transitions_of(lexicon, thread.state).bytes_
    return barred[0] != NULL


cdef inline bint is_whole(const Terminal* terminal, const Thread* thread) noexcept nogil:
    # Whether the terminal may end here. Of words, the one that does is the first of the range.
    if terminal.kind == PATTERN:
        return thread.state.accepting and not thread.low
    if terminal.kind == WORDS:
        return terminal.words.spans[thread.low].length == thread.depth
    if terminal.kind == SUBSTRING:  # Suffixes whose chunk ends here sort last.
        return symbol_at(terminal.suffixes, thread.high - 1, thread.depth) >= STARTS_CHUNK
    if terminal.kind == QUOTE:
        return thread.state.accepting and (terminal.quoted or is_long_enough(terminal, thread))
    return thread.low == thread.high


cdef inline int add_next_bytes(
    Lexicon lexicon, const Terminal* terminal, const Thread* thread, ByteSet* found
) except -1 nogil:
    # Adds at least the bytes on which any but a dictated terminal can go on.
    cdef const Span* spans = terminal.words.spans
    cdef int at
    if terminal.kind == PATTERN or (terminal.kind == QUOTE and thread.state.phase == BEFORE_QUOTE):
        add_bytes(found, &transitions_of(lexicon, thread.state).bytes_)
        return 0
    if terminal.kind == QUOTE and has_byte(&transitions_of(lexicon, thread.state).bytes_, c'"'):
        add_byte(found, c'"')
    if terminal.suffixes:
        add_next_symbols(terminal.suffixes, thread.low, thread.high, thread.depth, found)
        return 0
    at = first_from(spans, thread.low, thread.high, thread.depth, 0)
    while at < thread.high:
        add_byte(found, spans[at].data[thread.depth])
        at = first_from(spans, at, thread.high, thread.depth, spans[at].data[thread.depth] + 1)
    return 0


cdef inline int position_after(Machine machine, const Terminal* terminal, const Thread* thread) except -1 nogil:
    # The position after a thread that is whole. It sets `machine.work`.
    if terminal.action == KEY or terminal.roles & BY_WORD:
        return machine.shift_word(thread.start, terminal.words.spans[thread.low].index)
    return shift(machine, thread.start)


cdef inline bint may_come(Machine machine, const Terminal* terminal, const Thread* thread) noexcept nogil:
    # Whether the frame lets some word that is still open come. It judges only keys.
    return terminal.action != KEY or machine.frames.allows_any(
        terminal, machine.starts[thread.start].frame, thread.low, thread.high
    )
