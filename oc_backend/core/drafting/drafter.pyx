"""Drafts for one request: it guesses text, cuts it into tokens, and keeps those that are likely and allowed.

All that it knows comes from this request's prompt and output, and nothing of it is shared. It reads the output only
when asked for a draft, so a request that never asks pays nothing.
"""

cimport cython
from libc.stdint cimport uint8_t

from oc_backend.core.drafting.guess cimport end_of
from oc_backend.core.drafting.history cimport BREAK
from oc_backend.core.drafting.outline cimport IN_KEY, IN_PROSE, IN_SCALAR, IN_STRING, begin_outline, follow
from oc_backend.core.drafting.structure cimport AT_SCALAR, guess_structure
from oc_backend.core.drafting.values cimport guess_text
from oc_backend.core.masking.reader cimport Reader, begin_step, save, unwind
from oc_backend.core.tokens.trie cimport is_text, token_bytes, token_length
from oc_backend.support.bytesets cimport fill_bytes
from oc_backend.support.locks cimport acquire

from oc_backend.errors import ConstraintError

# A token is drafted if it has this chance of being kept. A lower one saves a few more passes and wastes many tokens.
cdef float LEAST_CHANCE = 0.28

cdef enum:
    LONGEST_DRAFT = 1024  # pieces of text; a grammar can force any number


cdef inline int append(Drafter self, int token) except -1 nogil:
    cdef vector[uint8_t]* text = &self.guess.history.text
    cdef const uint8_t* data
    if 0 <= token < self.tokens.size and is_text(self.tokens, token):
        data = token_bytes(self.tokens, token)
        text.insert(text.end(), data, data + token_length(self.tokens, token))
    else:
        text.push_back(BREAK)
    return 0


cdef void begin_output(Drafter self) noexcept nogil:
    self.read, self.guess.last_token_start = 0, end_of(self.guess)
    begin_outline(&self.outline)
    self.outline.style = self.prompt_style


cdef int begin_guess(Drafter self, Reader reader, size_t count) except -1:
    cdef Guess guess = self.guess
    guess.reader, guess.outline, guess.start = reader, self.outline, end_of(guess)
    guess.chance, guess.least_chance, guess.pieces_left = 1, LEAST_CHANCE, min(count, <size_t>LONGEST_DRAFT)
    guess.match.source = 0
    guess.chances.clear()
    self.drafted.clear()
    return 0


cdef int guess_on(Guess guess) except -1 nogil:
    """Add to the guess, and tell whether it may go on."""
    cdef int outcome
    guess.reader.next_bytes(&guess.allowed)
    if guess.outline.phase in (IN_PROSE, IN_KEY, IN_STRING, IN_SCALAR):
        return guess_text(guess)
    outcome = guess_structure(guess)
    return guess_text(guess) if outcome == AT_SCALAR else outcome


cdef int guess_within(Guess guess, Reader reader) except -1 nogil:
    cdef size_t saves = reader.saved.size()
    acquire(&reader.program.lock)
    try:
        begin_step(reader)
        save(reader)
        while guess_on(guess):
            pass
    finally:
        unwind(reader, saves)
        reader.program.lock.unlock()
    return 0


cdef int cut_guess(Drafter self, size_t count) except -1 nogil:
    """Put into `drafted` the guess's tokens, as far as they are likely."""
    cdef size_t length = 0, i
    self.guess.cutter.cut(self.guess.history.text.data(), self.guess.start, end_of(self.guess), count, &self.drafted)
    for i in range(self.drafted.size()):
        length += token_length(self.tokens, self.drafted[i])
        if self.guess.chances[length - 1] < LEAST_CHANCE:
            self.drafted.resize(i)
            break
    return 0


@cython.final
cdef class Drafter:
    def __cinit__(self, Tokens tokens not None, context):
        """`context` is the prompt's ids. An answer is at first expected to space its JSON as the prompt does."""
        cdef int token, at
        self.tokens, self.guess = tokens, Guess(tokens)
        for token in context:
            append(self, token)
        self.guess.history.output_start = end_of(self.guess)
        begin_outline(&self.outline)
        for at in range(end_of(self.guess)):
            follow(&self.outline, self.guess.history.text.data(), at, NULL)
        self.prompt_style = self.outline.style
        begin_output(self)

    cdef void keep(self, size_t count) noexcept nogil:
        """The output has been rolled back to so many tokens."""
        if count < self.read:
            self.guess.history.forget_output()
            self.guess.fields.clear()
            begin_output(self)

    cdef int catch_up(self, const vector[int]* tokens) except -1 nogil:
        """Read those of the output's tokens that are new."""
        cdef int at = end_of(self.guess)
        while self.read < tokens.size():
            self.guess.last_token_start = end_of(self.guess)
            append(self, tokens[0][self.read])
            self.read += 1
        while at < end_of(self.guess):
            follow(&self.outline, self.guess.history.text.data(), at, &self.guess.fields)
            at += 1
        return self.guess.history.index()

    cdef list draft(self, Output output, size_t count):
        """Up to `count` tokens that the output would take. It ends as it began."""
        cdef size_t length = output.tokens.size()
        cdef list taken = []
        cdef int token
        if output.finished_at or output.failed:
            return taken
        self.catch_up(&output.tokens)
        self.guess.cutter.named = output.reader.program.named
        begin_guess(self, output.reader, count)
        try:
            guess_within(self.guess, output.reader)
            cut_guess(self, count)
            for token in self.drafted:
                if output.planner.is_stop(token) or not output.take(token):
                    break
                taken.append(token)
        except ConstraintError:
            pass  # A limit that a guess runs into counts only if the output gets there.
        finally:
            output.rewind(length)
            self.guess.history.text.resize(self.guess.start)
            self.guess.reader = None
        return taken

    cdef list look_up(self, const vector[int]* tokens, size_t count):
        """Up to `count` tokens that go on as earlier text did, for an output under no constraint."""
        self.catch_up(tokens)
        begin_guess(self, None, count)
        fill_bytes(&self.guess.allowed, True)
        try:
            self.guess.outline.phase = IN_PROSE
            while guess_text(self.guess):
                self.guess.outline.phase = IN_PROSE  # With no constraint to ask, JSON is copied like any text.
            cut_guess(self, count)
        finally:
            self.guess.history.text.resize(self.guess.start)
        return self.drafted
