# Steps through the texts of one value's terminal, apart from any reader. `dictator` is its rule, if it is DICTATED.

from libc.stdint cimport uint8_t

from oc_backend.core.lexer.lexemes cimport Lexicon
from oc_backend.core.machines.threads cimport Thread, add_next_bytes, step_pattern, step_quote, step_words
from oc_backend.core.network.network cimport DICTATED, PATTERN, WORDS, Terminal
from oc_backend.core.rules.memory cimport Memory
from oc_backend.core.rules.rule cimport Rule
from oc_backend.support.bytesets cimport ByteSet, fill_bytes


cdef inline int step_text(
    Lexicon lexicon, Rule dictator, Memory memory, const Terminal* terminal, Thread* thread, uint8_t byte
) except -1 nogil:
    if terminal.kind == DICTATED:
        return dictator.allows_byte(memory, thread, byte)
    if terminal.kind == WORDS:
        return step_words(terminal.words.spans, thread, byte)
    if terminal.kind == PATTERN:
        return step_pattern(lexicon, thread, byte)
    return step_quote(lexicon, terminal, thread, byte)


cdef inline int find_next_bytes(
    Lexicon lexicon, Rule dictator, Memory memory, const Terminal* terminal, const Thread* thread, ByteSet* found
) except -1 nogil:
    # At least those on which the text can go on.
    fill_bytes(found, False)
    if terminal.kind == DICTATED:
        return dictator.add_next_bytes(memory, thread, found)
    return add_next_bytes(lexicon, terminal, thread, found)
