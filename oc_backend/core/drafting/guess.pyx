"""A guess at the text that comes next, as it grows byte by byte, with the chance that it is right so far.

Whoever adds to it gives each byte its odds. `say` and all that call it return whether the guess may go on. It ends
with the first byte that makes it a poor one, since that byte still shows where the last token would be cut.
"""

cimport cython
from cython.operator cimport dereference

from oc_backend.core.drafting.characters cimport is_in_word
from oc_backend.core.drafting.listed cimport Candidate
from oc_backend.core.drafting.odds cimport odds_table
from oc_backend.core.drafting.outline cimport AFTER_VALUE, BEFORE_KEY, IN_KEY, IN_PROSE, REPEATED, follow, top
from oc_backend.core.masking.reader cimport ANY_ROLE
from oc_backend.core.tokens.trie cimport Tokens

cdef enum:
    LONGEST_PIECE = 64  # A longer run counts again.

cdef Field NO_FIELD
# What a word gains by having stood at the same place the last time.
cdef float SAME_KEY = 6
cdef float SAME_VALUE = 0.5
cdef float REPEATED_VALUE = 8


cdef inline bint starts_piece(const uint8_t* text, int at) noexcept nogil:
    """A lone mark or space may join the word after it, so a run of them counts from its second byte."""
    return not is_in_word(text[at - 1]) and (is_in_word(text[at]) or is_in_word(text[at - 2]))


@cython.final
cdef class Guess:
    def __cinit__(self, Tokens tokens not None):
        self.history, self.cutter, self.odds = History(), Cutter(tokens), odds_table()
        self.listed = Listed(self.history)

    cdef int say(self, uint8_t byte, float odds) except -1 nogil:
        cdef int at = end_of(self), phase = self.outline.phase
        if self.reader is not None and not self.reader.step(byte, ANY_ROLE):
            return False
        self.history.text.push_back(byte)
        follow(&self.outline, self.history.text.data(), at, NULL)
        if self.match.source and self.history.text[self.match.source] == byte and self.outline.phase == phase:
            self.match = Match(self.match.source + 1, self.match.length + 1, False)
        else:
            self.match.source = 0
        self.chance *= odds
        self.chances.push_back(self.chance)
        self.pieces_left -= starts_piece(self.history.text.data(), at) or self.chances.size() % LONGEST_PIECE == 0
        return self.chance >= self.least_chance and self.pieces_left >= 0

    cdef const Field* field(self) noexcept nogil:
        """What is known of the present member of the open array or object."""
        cdef Fields.iterator found = self.fields.find(top(&self.outline).field)
        return &NO_FIELD if found == self.fields.end() or self.outline.phase == IN_PROSE else &dereference(found).second

    cdef int gather(self) except -1 nogil:
        """Weigh the listed words that may come, and tell whether there are any."""
        cdef const Field* field = self.field()
        self.listed.last_key = top(&self.outline).key
        if self.outline.phase in (BEFORE_KEY, IN_KEY, AFTER_VALUE):
            self.listed.precedent, self.listed.precedent_weight = field.next_key, SAME_KEY
        else:
            self.listed.precedent = field.value
            self.listed.precedent_weight = REPEATED_VALUE if field.trend == REPEATED else SAME_VALUE
        self.listed.gather(self.reader)
        return not self.listed.candidates.empty()

    cdef int say_listed(self) except -1 nogil:
        """Add the likeliest of the words that were gathered."""
        cdef const Candidate* word = self.listed.choose()
        cdef int at
        for at in range(word.length):
            if not self.say(word.data[at], self.listed.odds[at]):
                return False
        return True
