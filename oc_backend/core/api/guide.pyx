"""One request's place in a constraint: the tokens so far, and the calls that users make."""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from cpython.number cimport PyNumber_Index
from libc.stdint cimport uint32_t

from oc_backend.core.api.rows cimport open_rows, row_at
from oc_backend.core.masking.plan cimport write_plan
from oc_backend.core.masking.probing cimport explain, forced_bytes
from oc_backend.core.masking.program cimport Program
from oc_backend.core.masking.reader cimport save, unwind
from oc_backend.core.tokens.trie cimport is_text
from oc_backend.support.locks cimport acquire

from oc_backend.errors import ConstraintError
from oc_backend.core.masking.refusal import Refusal

cdef size_t LEAST_GROWTH = 16 << 20  # of the tables, before a guide replays its tokens to leave them


cdef int attach(Guide self, Reader reader, stops) except -1:
    cdef size_t budget = reader.program.limits.table_bytes
    self.reader, self.planner = reader, Planner(reader, stops)
    self.move_at = 2 * max(budget, reader.program.tables.size()) + LEAST_GROWTH
    return 0


cdef int move(Guide self) except -1:
    """Replay the tokens on the newest tables, so that a long output cannot pin and grow old ones without end."""
    cdef vector[int] tokens = self.tokens
    cdef int token
    attach(self, Reader(self.load()), self.planner.stops)
    self.tokens.clear()
    self.finished_at = 0
    with nogil:
        for token in tokens:
            self.take(token)
    return 0


cdef int fill(Guide self, uint32_t* row) except -1:
    try:
        write_plan(self.make_plan(), row, self.words)
    except ConstraintError as error:
        self.fail(error)
        write_plan(self.planner.plan_stops(), row, self.words)
    return 0


def start(load, stop_ids):
    """A guide at the start of a constraint."""
    cdef Guide guide = Guide.__new__(Guide)
    cdef Program program = load()
    tokens = program.tables.tokens
    guide.load, guide.size, guide.words = load, tokens.size, tokens.words
    guide.failed_draft_at = -1
    stops = tokens.vocabulary.eos_ids if stop_ids is None else [guide.token_id(token) for token in stop_ids]
    if not stops:
        raise ValueError("stop_ids is empty, so the output could never end")
    attach(guide, Reader(program), stops)
    return guide


@cython.final
cdef class Guide:
    """Follows one output, token by token. Get one from `Constraint.guide()`, and use it on one thread at a time."""

    def __init__(self):
        raise TypeError("get a guide from Constraint.guide()")

    cdef int enter(self) except -1:
        """Claim the guide for one call. The caller clears `busy`."""
        if self.busy or self.reader is None:
            raise RuntimeError("the guide is in use: on another thread, or twice in one batch")
        if self.reader.program.tables.size() > self.move_at and self.error is None:
            self.busy = True
            try:
                move(self)
            finally:
                self.busy = False
        self.busy = True
        return 0

    cdef int token_id(self, token) except -1:
        token = PyNumber_Index(token)
        if not 0 <= token < self.size:
            raise ValueError(f"there is no token {token}: ids run from 0 to {self.size - 1}")
        return token

    cdef int take(self, int token) except -1 nogil:
        """Commit the token if it is allowed. After an error, `rewind`."""
        cdef bint allowed, stops = self.planner.is_stop(token)
        if self.error is not None or (self.finished_at and not stops):
            return False
        self.reader.work = 0
        save(self.reader)
        acquire(&self.reader.program.lock)
        try:
            allowed = self.finished_at or self.planner.read(token)
        finally:
            self.reader.program.lock.unlock()
        if not allowed:
            unwind(self.reader, self.tokens.size())
            return False
        self.tokens.push_back(token)
        if stops and not self.finished_at:
            self.finished_at = self.tokens.size()
        return True

    cdef Plan* make_plan(self) except NULL nogil:
        """The plan of its mask, which is good until the next one. After an error, `rewind`."""
        if self.finished_at or self.error is not None:
            return self.planner.plan_stops()
        return self.planner.make_plan()

    cdef void rewind(self, size_t count) noexcept nogil:
        """Keep only the first `count` tokens."""
        unwind(self.reader, count)
        self.tokens.erase(self.tokens.begin() + count, self.tokens.end())
        if self.finished_at > count:
            self.finished_at = 0

    cdef int fail(self, error) except -1:
        self.rewind(self.tokens.size())
        self.error = error.with_traceback(None)
        return 0

    cdef int commit(self, int token) except -1:
        cdef vector[uint32_t] row
        if self.failed_draft_at == <Py_ssize_t>self.tokens.size():  # The token may have been drawn from that row.
            row.resize(self.words)
            fill(self, row.data())
        try:
            return self.take(token)
        except ConstraintError as error:
            self.fail(error)
            return False

    def fill_bitmask(self, bitmask, Py_ssize_t row=0):
        """Write the mask of allowed tokens into one row of an int32 array or CPU tensor."""
        cdef Py_buffer view
        open_rows(bitmask, self.words, &view)
        try:
            if not 0 <= row < view.shape[0]:
                raise IndexError(f"there is no row {row} in a bitmask of {view.shape[0]}")
            self.enter()
            try:
                fill(self, row_at(&view, row))
            finally:
                self.busy = False
        finally:
            PyBuffer_Release(&view)

    def allowed_tokens(self):
        """The ids of the allowed tokens, in order, as a NumPy array."""
        import numpy as np

        row = np.empty((1, self.words), np.int32)
        self.fill_bitmask(row)
        return np.flatnonzero(np.unpackbits(row.astype("<i4").view(np.uint8), bitorder="little"))

    def advance(self, token):
        """Commit the token and return True, or return False and change nothing."""
        cdef int number = self.token_id(token)
        self.enter()
        try:
            return <bint>self.commit(number)
        finally:
            self.busy = False

    def validate(self, tokens):
        """How many leading tokens would be accepted. A `-1` ends the list."""
        cdef vector[int] numbers = [-1 if token == -1 else self.token_id(token) for token in tokens]
        cdef size_t count = self.tokens.size(), accepted = 0
        self.enter()
        try:
            while accepted < numbers.size() and numbers[accepted] >= 0 and self.take(numbers[accepted]):
                accepted += 1
        except ConstraintError:
            pass
        finally:
            self.rewind(count)
            self.busy = False
        return accepted

    def rollback(self, Py_ssize_t count=1):
        """Take back the last `count` tokens, and any failure that came after them."""
        if not 0 <= count <= <Py_ssize_t>self.tokens.size():
            raise ValueError(f"cannot roll back {count} tokens: the guide has {self.tokens.size()}")
        self.enter()
        if count:
            self.rewind(self.tokens.size() - count)
            self.error = None
        self.busy = False

    def reset(self):
        self.rollback(self.tokens.size())
        self.error = None

    def fork(self):
        """An independent guide at the same place, with the same history."""
        cdef Guide twin = Guide.__new__(Guide)
        self.enter()
        try:
            attach(twin, self.reader.copy(), self.planner.stops)
        finally:
            self.busy = False
        twin.load, twin.size, twin.words, twin.error = self.load, self.size, self.words, self.error
        twin.tokens, twin.finished_at, twin.failed_draft_at = self.tokens, self.finished_at, self.failed_draft_at
        return twin

    def is_accepting(self):
        """Whether a stop token is allowed now."""
        cdef size_t count = self.tokens.size()
        cdef int stop
        self.enter()
        try:
            for stop in self.planner.stops:
                if self.take(stop):
                    return True
        except ConstraintError:
            pass
        finally:
            self.rewind(count)
            self.busy = False
        return False

    def is_finished(self):
        """Whether a stop token has been committed."""
        return self.finished_at != 0

    def forced_bytes(self):
        """What every completion starts with, up to a mebibyte."""
        self.enter()
        try:
            return b"" if self.finished_at or self.error is not None else forced_bytes(self.reader)
        finally:
            self.busy = False

    def explain(self, token):
        """Why the token is refused, or None if it is allowed."""
        cdef int number = self.token_id(token)
        if self.validate((number,)):
            return None
        if self.error is not None or self.finished_at:
            return Refusal("finished" if self.error is None else "failed")
        tokens = self.reader.program.tables.tokens
        if not self.planner.is_stop(number) and not is_text(tokens, number):
            return Refusal("special")
        self.enter()
        try:
            return explain(self.reader, None if self.planner.is_stop(number) else tokens.vocabulary.tokens[number])
        finally:
            self.busy = False

    @property
    def token_count(self):
        """How many tokens have been committed."""
        return self.tokens.size()

    @property
    def stop_ids(self):
        return tuple(self.planner.stops)

    @property
    def vocabulary_size(self):
        return self.size

    def __repr__(self):
        state = "failed" if self.error is not None else "finished" if self.finished_at else "running"
        return f"<Guide, {state}, {self.tokens.size()} tokens>"
