"""One output's place in a program: its tokens so far. It is a guide without the calls that users make.

Nothing here needs the GIL, and one thread at a time uses it. After any error, the caller rewinds it to the tokens that
it had.
"""

cimport cython

from oc_backend.core.masking.reader cimport begin_step, history_bytes, save, unwind
from oc_backend.support.locks cimport acquire

cdef enum:
    HISTORY_BYTES = 4 << 20  # Past this, only the newest save points are kept, and a longer rollback reads all again.
    KEPT_SAVE_POINTS = 32


@cython.final
cdef class Output:
    def __cinit__(self, Reader reader not None, stops):
        self.reader, self.planner = reader, Planner(reader, stops)

    cdef Output copy(self):
        cdef Output twin = Output(self.reader.copy(), self.planner.stops)
        twin.tokens, twin.forgotten, twin.finished_at = self.tokens, self.forgotten, self.finished_at
        twin.failed = self.failed
        return twin

    cdef int take(self, int token) except -1 nogil:
        """Commit the token if it is allowed."""
        cdef bint allowed, stops = self.planner.is_stop(token)
        if self.failed or (self.finished_at and not stops):
            return False
        save(self.reader)
        acquire(&self.reader.program.lock)
        try:
            begin_step(self.reader)
            allowed = self.finished_at or self.planner.read(token)
        finally:
            self.reader.program.lock.unlock()
        if not allowed:
            self.rewind(self.tokens.size())
            return False
        self.tokens.push_back(token)
        if stops and not self.finished_at:
            self.finished_at = self.tokens.size()
        return True

    cdef Plan* make_plan(self) except NULL nogil:
        """The plan of its mask, which is good until the next one."""
        if self.finished_at or self.failed:
            return self.planner.plan_stops()
        return self.planner.make_plan()

    cdef void rewind(self, size_t count) noexcept nogil:
        """Keep only the first `count` tokens, which are no fewer than `forgotten`."""
        unwind(self.reader, count - self.forgotten)
        self.tokens.erase(self.tokens.begin() + count, self.tokens.end())
        if self.finished_at > count:
            self.finished_at = 0

    cdef int replay(self, const int* tokens, size_t count) except -1 nogil:
        """Take tokens that another output has taken."""
        cdef size_t i
        cdef bint taken
        for i in range(count):
            self.forget_history()
            taken = self.take(tokens[i])
            assert taken
        return 0

    cdef int forget_history(self) except -1 nogil:
        """Bound the memory of the save points. Nobody may be about to rewind past the newest few."""
        cdef size_t count = self.reader.saved.size()
        if count >= 2 * KEPT_SAVE_POINTS and history_bytes(self.reader) > HISTORY_BYTES:
            self.reader.drop_oldest_saves(count - KEPT_SAVE_POINTS)
            self.forgotten += count - KEPT_SAVE_POINTS
        return 0
