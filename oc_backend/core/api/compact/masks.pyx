"""One step's masks, as they travel from a `Sender` to each worker's `Store`.

    entries      an Entry for each row that denies some token, in order
    differences  a Difference with its items for each distinct mask
    changes      for each revision, the bases that it sets: a slot, and then a Difference with its items

Both sides keep the same bases in numbered slots, and each step that sets one makes a new revision of them. A store
applies masks only at exactly their series and revision, so a lost change is an error and never a wrong mask. A change
goes out with every step until one of those has left the sender, so the engine may drop a step that it has not sent.
"""

cimport cython

cdef enum:
    FRAMING_BYTES = 96  # about what pickle takes for the class's name and the numbers


@cython.final
cdef class Masks:
    def __cinit__(
        self, series, int words, int slots, int rows, int stride, Py_ssize_t revision, tuple changes not None,
        bytes entries not None, bytes differences not None,
    ):
        self.series, self.words, self.slots, self.rows, self.stride = series, words, slots, rows, stride
        self.revision, self.changes, self.entries, self.differences = revision, changes, entries, differences

    cdef int leave(self) except -1:
        """It is on its way to the workers, so later steps need not repeat its changes."""
        if self.unsent and self.changes:
            sent = {id(change) for change in self.changes}
            self.unsent[:] = [change for change in self.unsent if id(change) not in sent]
        self.unsent = None
        return 0

    @property
    def nbytes(self):
        """What it takes to send."""
        cdef Py_ssize_t total = FRAMING_BYTES + len(self.entries) + len(self.differences)
        for change in self.changes:
            total += len(<bytes>change)
        return total

    def __reduce__(self):
        self.leave()
        shape = self.words, self.slots, self.rows, self.stride
        return Masks, (self.series, *shape, self.revision, self.changes, self.entries, self.differences)
