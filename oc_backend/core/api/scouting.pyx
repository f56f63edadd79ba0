"""Builds the tables that a constraint's outputs are likely to need, before any request waits for them.

A scout writes an output of its own, one byte at a time, and always takes the byte that leads where it has been least.
So it goes through each key of an object, and leaves a loop after one turn. Wherever the text is open, as in a string or
a number, it plans a mask: those are the costly ones. It leaves nothing behind but what a guide would have.
"""

cimport cython
from libc.stdint cimport uint64_t, uintptr_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from oc_backend.core.api.clock cimport now
from oc_backend.core.api.guide cimport Guide
from oc_backend.core.masking.output cimport Output
from oc_backend.core.masking.reader cimport Reader, begin_step
from oc_backend.support.bytesets cimport ByteSet, has_byte
from oc_backend.support.integers cimport mix
from oc_backend.support.locks cimport acquire

from oc_backend.errors import ConstraintError

cdef enum:
    OPEN_BYTES = 9  # The text is open where so many bytes may come next.
    MOST_TRIES = 6  # of the bytes that may come next
    MOST_STEPS = 2048
    PATIENCE = 24  # steps in a row to known places, after which it gives up

# In order of preference: what goes on, before what closes. Whitespace comes last, as it is rarely needed.
BYTES = b'a1",:{[-.@' + bytes(range(ord("b"), ord("z") + 1)) + b"}]"
BYTES += bytes(sorted(set(range(33, 127)).difference(BYTES))) + b" \n"


cdef struct Letter:
    int byte
    int token


cdef uint64_t place_of(Reader reader) noexcept nogil:
    """A hash of what its threads read, without the counts of their lengths."""
    cdef uint64_t place = 0
    cdef size_t i
    for i in range(reader.first, reader.threads.size()):
        place = mix(place, reader.threads[i].start)
        if reader.threads[i].state:
            place = mix(place, <uintptr_t>reader.threads[i].state)
        else:
            place = mix(mix(place, reader.threads[i].low), reader.threads[i].depth)
    return place


cdef int list_next(Reader reader, const vector[Letter]& letters, vector[int]* tokens) except -1 nogil:
    cdef ByteSet onward
    cdef size_t i
    acquire(&reader.program.lock)
    try:
        begin_step(reader)
        reader.next_bytes(&onward)
    finally:
        reader.program.lock.unlock()
    tokens.clear()
    for i in range(letters.size()):
        if has_byte(&onward, letters[i].byte):
            tokens.push_back(letters[i].token)
    return 0


cdef int explore(Output output, const vector[Letter]& letters, double deadline) except -1 nogil:
    cdef unordered_map[uint64_t, int] visits
    cdef vector[int] tokens
    cdef int best, least = 0, count, known = 0
    cdef size_t length, i
    for length in range(<size_t>MOST_STEPS):
        list_next(output.reader, letters, &tokens)
        if not least and (not length or tokens.size() >= OPEN_BYTES):
            output.make_plan()
        best = -1
        for i in range(min(tokens.size(), <size_t>MOST_TRIES)):
            if output.take(tokens[i]):
                count = visits[place_of(output.reader)]
                output.rewind(length)
                if best < 0 or count < least:
                    best, least = tokens[i], count
                if not count:
                    break
        known = known + 1 if least else 0
        if best < 0 or known > PATIENCE or now() > deadline:
            break
        output.take(best)
        visits[place_of(output.reader)] += 1
    return 0


@cython.final
cdef class Scout:
    """For one vocabulary. Any number of threads may use it."""

    cdef vector[Letter] letters

    def __cinit__(self, vocabulary):
        wanted = {bytes([byte]) for byte in BYTES}
        tokens = {
            text[0]: token for token, text in enumerate(vocabulary.tokens)
            if text in wanted and token not in vocabulary.special_ids and token not in vocabulary.eos_ids
        }
        for byte in BYTES:
            if byte in tokens:
                self.letters.push_back(Letter(byte, tokens[byte]))

    def explore(self, Guide guide not None, double seconds):
        """Go ahead of a new guide, without the GIL, and start no step after so many seconds. The guide stays put."""
        cdef Output output = guide.output
        guide.enter()
        try:
            if output.tokens.size():
                raise ValueError("a scout needs a guide that has no tokens")
            with nogil:
                explore(output, self.letters, now() + seconds)
        except ConstraintError:  # A request that goes there will be told.
            pass
        finally:
            output.rewind(0)
            guide.busy = False
