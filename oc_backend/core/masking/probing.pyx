"""Questions about what a reader could read next. Each takes the program's lock and leaves the reader as it was."""

from libc.stdint cimport uint8_t
from libcpp.string cimport string

from oc_backend.core.machines.threads cimport is_whole
from oc_backend.core.masking.lookahead cimport is_live
from oc_backend.core.masking.reader cimport ANY_ROLE, STRUCTURE, begin_step, save, terminal_of, unwind
from oc_backend.core.network.network cimport QUOTE, TOKENS, WORDS, Terminal
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, next_byte
from oc_backend.support.locks cimport acquire

from oc_backend.core.masking.refusal import Refusal

cdef enum:
    MOST_FORCED = 1 << 20


cdef string find_allowed(Reader reader, size_t most) except *:
    cdef size_t count = reader.saved.size()
    cdef ByteSet onward
    cdef string found
    cdef int byte
    begin_step(reader)
    reader.next_bytes(&onward)
    byte = next_byte(&onward, 0)
    while byte != NO_BYTE and found.size() < most:
        reader.work = 0
        save(reader)
        if reader.step(byte, ANY_ROLE) and is_live(reader):
            found.push_back(byte)
        unwind(reader, count)
        byte = next_byte(&onward, byte + 1)
    return found


cdef bytes allowed_bytes(Reader reader, int most):
    cdef size_t count = reader.saved.size()
    acquire(&reader.program.lock)
    try:
        return find_allowed(reader, most)
    finally:
        unwind(reader, count)
        reader.program.lock.unlock()


cdef bint offers_tokens(Reader reader) noexcept:
    """Whether a whole token can be read at one of the positions that the reader last found."""
    cdef int number, at
    for number in reader.reached:
        for at in range(reader.machine.positions[number].first, reader.machine.positions[number].end):
            if terminal_of(reader, reader.machine.listed[at]).kind == TOKENS:
                return True
    return False


cdef bytes forced_bytes(Reader reader):
    cdef size_t count = reader.saved.size()
    cdef string forced, found
    acquire(&reader.program.lock)
    try:
        begin_step(reader)
        save(reader)
        while forced.size() < MOST_FORCED and not reader.accepts() and not offers_tokens(reader):
            found = find_allowed(reader, 2)
            if found.size() != 1:
                break
            forced.push_back(found[0])
            reader.step(found[0], ANY_ROLE)
        return forced
    finally:
        unwind(reader, count)
        reader.program.lock.unlock()


cdef str place_of(Reader reader):
    cdef int start = reader.threads[reader.first].start
    begin_step(reader)
    reader.find_positions()
    for number in reader.reached:
        if reader.machine.positions[number].first < reader.machine.positions[number].end:
            start = reader.machine.listed[reader.machine.positions[number].first]
    return reader.network.origin(reader.machine.starts[start].state)


cdef int blame_lexeme(Reader reader) except -1:
    """Blame the rule that a lexeme stands for, if the text is within that, or at its start."""
    cdef const Terminal* terminal
    cdef size_t i
    cdef int number, at
    for i in range(reader.first, reader.threads.size()):
        terminal = terminal_of(reader, reader.threads[i].start)
        if terminal.kind in (WORDS, QUOTE) and terminal.label >= 0 and not is_whole(terminal, &reader.threads[i]):
            reader.blame = terminal.label
    begin_step(reader)
    reader.find_positions()
    for number in reader.reached:
        for at in range(reader.machine.positions[number].first, reader.machine.positions[number].end):
            terminal = terminal_of(reader, reader.machine.listed[at])
            if terminal.kind == WORDS and not terminal.quoted and terminal.words.count and terminal.label >= 0:
                reader.blame = terminal.label
    return 0


cdef object refusal(Reader reader, int offset):
    if reader.blame == STRUCTURE:
        blame_lexeme(reader)
    if reader.blame != STRUCTURE:
        check = reader.network.checks[reader.blame]
        rule, where = check.rule, check.where or reader.network.origin(reader.machine.starts[reader.blamed_start].state)
        rule = "uniqueBy" if rule == "valueLeft" else rule
    else:
        rule, where = "structure", place_of(reader)
    return Refusal(rule, where, offset, <bytes>find_allowed(reader, 256), bool(reader.accepts()))


cdef object explain(Reader reader, bytes text):
    """Why the text is refused, or None if it is not. No text stands for the end of the output."""
    cdef size_t count = reader.saved.size()
    cdef uint8_t byte
    cdef int offset = 0
    acquire(&reader.program.lock)
    try:
        begin_step(reader)
        reader.blame = STRUCTURE
        if text is None:
            return None if reader.accepts() else refusal(reader, 0)
        save(reader)
        for byte in text:
            begin_step(reader)
            reader.blame = STRUCTURE
            save(reader)
            if not (reader.step(byte, ANY_ROLE) and is_live(reader)):
                unwind(reader, count + 1)
                return refusal(reader, offset)
            unwind(reader, count + 1)
            reader.step(byte, ANY_ROLE)
            offset += 1
        return None
    finally:
        unwind(reader, count)
        reader.program.lock.unlock()
