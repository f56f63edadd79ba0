"""Finds tokens that finish the reader's text, stateful rules and all.

It takes the structure's ending. Where a rule or a longest match could object, it reads that ending, makes a detour of
one byte at the first that is refused, and takes the ending from there. The caller holds `Program.lock`.
"""

from libc.stdint cimport int64_t, uint8_t

from oc_backend.core.endings.symbols cimport (
    MOST_SYMBOLS, NO_ENDING, OPENS_FREE_KEY, OPENS_NEW, OPENS_RULED, OPENS_TERMINAL, VALUE_BITS, WHOLE_TOKEN,
)
from oc_backend.core.machines.threads cimport find_barred_bytes, is_whole
from oc_backend.core.masking.lookahead cimport is_live
from oc_backend.core.masking.reader cimport ANY_ROLE, begin_step, drop_saves, is_at_risk, save, terminal_of, unwind
from oc_backend.core.network.network cimport DICTATED, PATTERN
from oc_backend.core.rules.memory cimport is_in_string
from oc_backend.core.rules.rule cimport Rule
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, add_bytes, fill_bytes, has_byte, next_byte

cdef enum:
    MOST_DETOURS = 10_000
    MOST_TRIED = 24  # bytes that are compared for one detour...
    MOST_TRIED_LISTED = 3  # ...and for one within a listed string, where many may be needed

cdef bytes DETOUR_BYTES = bytes(dict.fromkeys([*b'"]},:0123456789abcdefghij \n', *range(33, 256), *range(33)]))
cdef const uint8_t* DETOURS = DETOUR_BYTES


cdef int add_dictated(Reader reader, const Terminal* terminal, Thread thread, vector[int]* text) except -1 nogil:
    cdef ByteSet onward
    cdef int byte
    while not is_whole(terminal, &thread):
        fill_bytes(&onward, False)
        (<Rule>reader.program.rules[terminal.own_check]).add_next_bytes(reader.memory, &thread, &onward)
        byte = next_byte(&onward, 0)
        (<Rule>reader.program.rules[terminal.own_check]).allows_byte(reader.memory, &thread, byte)
        text.push_back(byte)
    return 0


cdef int best_ending(Reader reader, Endings endings, int enough, int* flags, vector[int]* text) except -1 nogil:
    """The structure's ending for the first thread that surely needs no more than `enough`, or else for the best."""
    cdef int fewest = NO_ENDING, tokens
    cdef vector[int] dictated
    cdef Thread thread, best
    cdef size_t i
    for i in range(reader.first, reader.threads.size()):
        thread = reader.threads[i]
        tokens = endings.estimate(&thread, enough, flags, NULL)
        if terminal_of(reader, thread.start).kind == DICTATED:
            dictated.clear()
            add_dictated(reader, terminal_of(reader, thread.start), thread, &dictated)
            tokens += dictated.size()
        if tokens <= enough and not flags[0] & OPENS_RULED:
            fewest, best = tokens, thread
            break
        if tokens < fewest:
            fewest, best = tokens, thread
    if text and fewest < NO_ENDING:
        endings.estimate(&best, enough, flags, text)
        if terminal_of(reader, best.start).kind == DICTATED:
            dictated.clear()
            add_dictated(reader, terminal_of(reader, best.start), best, &dictated)
            text.insert(text.begin(), dictated.begin(), dictated.end())
    return fewest


cdef int find_barred(Reader reader, ByteSet* found) except -1 nogil:
    """The bytes that would run on in a longest match, in place of starting the next terminal."""
    cdef const Terminal* terminal
    cdef const ByteSet* barred
    cdef size_t i
    fill_bytes(found, False)
    for i in range(reader.first, reader.threads.size()):
        terminal = terminal_of(reader, reader.threads[i].start)
        if is_whole(terminal, &reader.threads[i]):
            if find_barred_bytes(reader.network.tables.lexicon, terminal, &reader.threads[i], &barred):
                add_bytes(found, barred)
    return 0


cdef int read_symbol(Reader reader, int symbol) except -1 nogil:
    """Read it if it leaves the text live, and else change nothing."""
    cdef size_t count = reader.saved.size()
    cdef int taken
    save(reader)
    if symbol & WHOLE_TOKEN:
        taken = reader.read_token(symbol & VALUE_BITS, False)
    else:
        taken = reader.step(<uint8_t>symbol, ANY_ROLE)
    if taken and is_live(reader):
        drop_saves(reader, count)
        return True
    unwind(reader, count)
    return False


cdef int choose_detour(Reader reader, Endings endings, const ByteSet* barred) except -1 nogil:
    """A byte that can be read: one that takes the value out of risk if any does, with the shortest ending. Or NO_BYTE.
    """
    cdef size_t count = reader.saved.size()
    cdef int best = NO_BYTE, tried = 0, most = MOST_TRIED, flags, byte, i
    cdef int64_t rank, best_rank = 0
    cdef ByteSet onward
    if reader.memory is not None and is_in_string(&reader.memory.cursor):
        if terminal_of(reader, reader.threads[reader.first].start).kind != PATTERN:
            most = MOST_TRIED_LISTED
    reader.next_bytes(&onward)
    for i in range(256):
        byte = DETOURS[i]
        if not has_byte(&onward, byte) or has_byte(barred, byte) or tried == most:
            continue
        save(reader)
        if read_symbol(reader, byte):
            rank = 2 * <int64_t>best_ending(reader, endings, 0, &flags, NULL)
            rank += 3 * is_at_risk(reader)
            rank += 0 if has_byte(&endings.speller.single, byte) else NO_ENDING
            if best == NO_BYTE or rank < best_rank:
                best, best_rank = byte, rank
            tried += 1
        unwind(reader, count)
    return best


cdef int follow(Reader reader, Endings endings, vector[int]* ending, vector[int]* text) except -1 nogil:
    """Read an ending as far as it goes, and a detour if that is not to its end. False if there is none."""
    cdef ByteSet barred
    cdef int symbol
    fill_bytes(&barred, False)
    for symbol in ending[0]:
        if endings.has_longest and symbol & OPENS_TERMINAL and not symbol & WHOLE_TOKEN:
            find_barred(reader, &barred)
        if has_byte(&barred, <uint8_t>symbol) or not read_symbol(reader, symbol):
            symbol = choose_detour(reader, endings, &barred)
            if symbol == NO_BYTE:  # Some other reading may go on with a byte that this one bars.
                fill_bytes(&barred, False)
                symbol = choose_detour(reader, endings, &barred)
            text.push_back(symbol)
            return symbol != NO_BYTE and read_symbol(reader, symbol)
        text.push_back(symbol)
        if symbol & OPENS_NEW:
            reader.memory.cursor.wants_new = True
        fill_bytes(&barred, False)
    return not ending.empty()


cdef int find_text(Reader reader, Endings endings, int enough, vector[int]* text) except -1 nogil:
    cdef vector[int] ending
    cdef int flags = 0, _
    for _ in range(MOST_DETOURS):
        if reader.accepts():
            return True
        if best_ending(reader, endings, enough, &flags, &ending) == NO_ENDING or text.size() > MOST_SYMBOLS:
            return False
        if not (flags & (OPENS_RULED | OPENS_FREE_KEY) or endings.has_longest or is_at_risk(reader)):
            text.insert(text.end(), ending.begin(), ending.end())
            return True
        if flags & OPENS_RULED or endings.has_longest or is_at_risk(reader):
            # An estimate says too little here, so take the best, which does not depend on `enough`.
            enough = 0
            best_ending(reader, endings, enough, &flags, &ending)
        if not follow(reader, endings, &ending, text):
            return False
    return False


cdef int complete(Reader reader, Endings endings, int enough, vector[int]* tokens) except -1 nogil:
    """How many tokens finish the text, without the stop token, or NO_ENDING. It leaves the reader as it was.

    They are added to `tokens` unless that is NULL.
    """
    cdef size_t count = reader.saved.size()
    cdef vector[int] text
    cdef bint found
    begin_step(reader)
    save(reader)
    found = find_text(reader, endings, enough, &text)
    unwind(reader, count)
    return endings.speller.cut(text.data(), text.size(), tokens) if found else NO_ENDING


cdef int ends_within_limit(Endings endings, const Terminal* terminal, const Thread* thread, int used) except -1 nogil:
    """Whether a thread that has used so many tokens can end within its terminal's token limit, if that has one."""
    return not terminal.most_tokens or used + endings.tokens_within(thread.state, thread.low) <= terminal.most_tokens


cdef int count_token(Reader reader, Endings endings) except -1 nogil:
    """Charge the token just read to the threads with a token limit. Drop those that can then not end within it.

    Tells whether any thread is left.
    """
    cdef size_t kept = reader.first, i
    cdef Thread thread
    cdef const Terminal* terminal
    for i in range(reader.first, reader.threads.size()):
        thread = reader.threads[i]
        terminal = terminal_of(reader, thread.start)
        thread.depth += terminal.most_tokens != 0
        if ends_within_limit(endings, terminal, &thread, thread.depth):
            reader.threads[kept] = thread
            kept += 1
    reader.threads.resize(kept)
    return kept > reader.first
