"""What the three machines have in common: a position between two terminals, and the terminals that may start there.

Positions are interned and built on first use, so a guide holds only numbers, and all guides of one constraint share
the work. Every start can lead to a complete output. `Program.lock` guards all of a machine.
"""

from oc_backend.core.network.network cimport Terminal, word_terminal
from oc_backend.grammar.terminals cimport NO_ACTION
from oc_backend.support.bytesets cimport add_bytes
from oc_backend.support.interner cimport find, intern, interner_bytes

cdef enum:
    START_WORK = 4


cdef class Machine:
    def __init__(self, Network network):
        self.network = network
        self.frames = Frames(network)
        self.most_items = network.tables.lexicon.limits.chart_items
        self.most_work = network.tables.lexicon.limits.step_work
        self.step = 1

    cdef int begin(self) except -1 nogil:
        """The position before any text."""
        raise NotImplementedError()

    cdef int move(self, int start, int terminal) except -1 nogil:
        """The position after a start, which has been read as this terminal: its own, or one of its words."""
        raise NotImplementedError()

    cdef int merge(self, vector[int]* positions) except -1 nogil:
        """Replace distinct positions at one place of the text by their union, if the machine has unions."""
        return 0

    cdef int list_items(self, int position, vector[Item]* items) except -1 nogil:
        """Add items of the position. Every way to go on from it finishes the rule of one of them."""
        raise NotImplementedError()

    cdef int list_returns(self, Item ended, vector[Item]* items) except -1 nogil:
        """Add the items that the callers of a rule are at, once this run of it has ended."""
        raise NotImplementedError()

    cdef int begin_scratch(self) except -1 nogil:
        """The positions made from here to `end_scratch` are needed only until then. The lock is held in between."""
        return 0

    cdef void end_scratch(self) noexcept nogil:
        pass

    cdef size_t nbytes(self) noexcept nogil:
        return (
            sizeof(Position) * self.positions.capacity() + sizeof(Start) * self.starts.capacity()
            + sizeof(int) * self.listed.capacity() + sizeof(Shift) * self.word_shifts.capacity()
            + interner_bytes(&self.word_keys) + interner_bytes(&self.frames.frames)
        )

    cdef int offer(self, int position, int terminal, int frame, int state) except -1 nogil:
        """Add a start to the position being listed, if its guard lets it through, and tell whether it does."""
        cdef const Terminal* entry = &self.network.terminals[terminal]
        if entry.action == NO_ACTION or self.frames.allows(entry, frame):
            self.listed.push_back(self.starts.size())
            self.starts.push_back(Start(terminal, frame, position, state, 0, 0, Shift(-1, 0, 0)))
            self.positions[position].end = self.listed.size()
            add_bytes(&self.positions[position].bytes_, &entry.starts)
            return True
        return False

    cdef int find_shift(self, int start, int terminal, Shift* found) except -1 nogil:
        cdef Position position
        self.work = 0
        found.position, found.step = self.move(start, terminal), 0
        position = self.positions[found.position]
        found.work = self.work + START_WORK * (position.end - position.first)
        return 0

    cdef int shift_word(self, int start, int word) except -1 nogil:
        cdef int[2] key = [start, word]
        cdef int number = find(&self.word_keys, key, 2)
        cdef Shift found
        if number < 0:
            self.find_shift(start, word_terminal(self.starts[start].terminal, word), &found)
            self.word_shifts.push_back(found)
            number = intern(&self.word_keys, key, 2)
        return use_shift(self, &self.word_shifts[number])

    cdef int refuse(self, const char* limit) except -1 with gil:
        raise self.network.tables.lexicon.limits.exceeded(limit.decode())
