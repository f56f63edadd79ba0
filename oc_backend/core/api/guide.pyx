"""One request's place in a constraint: the tokens so far, and the calls that users make."""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.number cimport PyNumber_Index
from libc.stdint cimport SIZE_MAX, uint32_t
from libcpp.vector cimport vector

from oc_backend.core.api.arrays cimport Arrays, learn_arrays, plain_row
from oc_backend.core.api.rows cimport open_rows, row_at
from oc_backend.core.masking.plan cimport write_plan
from oc_backend.core.masking.probing cimport explain, forced_bytes
from oc_backend.core.masking.program cimport Program
from oc_backend.core.masking.reader cimport Reader
from oc_backend.core.tokens.trie cimport Tokens, is_text

import sys

from oc_backend.errors import ConstraintError
from oc_backend.core.masking.refusal import Refusal

cdef object MOST_BUDGET = 1 << 60
cdef size_t LEAST_GROWTH = 16 << 20  # of the tables, before a guide replays its tokens to leave them
cdef size_t MOVING_WORK = 100_000  # that one call spends on that
cdef Arrays arrays


cdef int checked_id(token, int size) except -1:
    cdef int overflow
    cdef long number = PyLong_AsLongAndOverflow(token, &overflow)
    if not 0 <= number < size:
        raise ValueError(f"there is no token {token}: ids run from 0 to {size - 1}")
    return number


cdef int attach(Guide self, Output output) except -1:
    cdef Program program = output.reader.program
    cdef size_t budget = program.limits.table_bytes
    self.output, self.size, self.words = output, program.tables.tokens.size, program.tables.tokens.words
    self.successor = None
    self.move_at = 2 * max(budget, program.tables.size()) + LEAST_GROWTH
    return 0


cdef Output new_output(Guide self):
    """One with no tokens, on the newest tables."""
    return Output(Reader(self.load()), self.output.planner.stops)


cdef int start_over(Guide self, size_t count) except -1:
    """Read the first `count` tokens again, all at once."""
    cdef Output output = new_output(self)
    output.catch_up(self.output, count, SIZE_MAX)
    return attach(self, output)


cdef int move_on(Guide self) except -1:
    """Go some of the way to newer tables, so that a long output does not pin old ones, and no step reads it all."""
    cdef Output successor = self.successor
    if self.output.reader.program.tables.abandoned:
        return start_over(self, self.output.tokens.size())
    if successor is None or successor.reader.program.tables.abandoned:
        successor = new_output(self)
    self.successor = None  # An error would leave it unfit.
    if successor.catch_up(self.output, self.output.tokens.size(), MOVING_WORK):
        return attach(self, successor)
    self.successor = successor
    return 0


cdef int fill(Guide self, uint32_t* row) except -1:
    try:
        write_plan(self.output.make_plan(), row, self.words)
    except ConstraintError as error:
        self.fail(error)
        write_plan(self.output.make_plan(), row, self.words)
    return 0


cdef int claim_and_fill(Guide self, uint32_t* row) except -1:
    self.enter()
    try:
        return fill(self, row)
    finally:
        self.busy = False


def start(load, stop_ids):
    """A guide at the start of a constraint."""
    cdef Program program = load()
    cdef Tokens tokens = program.tables.tokens
    cdef Guide guide
    stops = tokens.vocabulary.eos_ids if stop_ids is None else [checked_id(token, tokens.size) for token in stop_ids]
    if not stops:
        raise ValueError("stop_ids is empty, so the output could never end")
    guide = Guide.__new__(Guide, Output(Reader(program), stops))
    guide.load, guide.failed_draft_at = load, -1
    return guide


@cython.final
cdef class Guide:
    """Follows one output, token by token. Get one from `Constraint.guide()`, and use it on one thread at a time."""

    def __cinit__(self, Output output not None):
        attach(self, output)

    def __init__(self, *arguments):
        raise TypeError("get a guide from Constraint.guide()")

    cdef int enter(self) except -1:
        """Claim the guide for one call. The caller clears `busy`."""
        if self.busy:
            raise RuntimeError("the guide is in use: on another thread, or twice in one batch")
        self.busy = True
        try:
            if self.output.reader.program.tables.size() > self.move_at or self.successor is not None:
                move_on(self)
            self.output.forget_history()
        except BaseException:
            self.busy = False
            raise
        return 0

    cdef int token_id(self, token) except -1:
        return checked_id(token, self.size)

    cdef int fail(self, error) except -1:
        self.output.rewind(self.output.tokens.size())
        self.error, self.output.failed = error.with_traceback(None), True
        return 0

    cdef int commit(self, int token) except -1:
        cdef vector[uint32_t] row
        if self.failed_draft_at == <Py_ssize_t>self.output.tokens.size():
            # The token may have been drawn from that draft's row, which did not show the failure.
            row.resize(self.words)
            fill(self, row.data())
        try:
            return self.output.take(token)
        except ConstraintError as error:
            self.fail(error)
            return False

    @cython.binding(False)  # A built-in method is quicker to call.
    def fill_bitmask(self, bitmask, Py_ssize_t row=0):
        """Write the mask of allowed tokens into one row of an int32 array or CPU tensor."""
        cdef uint32_t* plain = plain_row(&arrays, bitmask, row, self.words)
        cdef Py_buffer view
        if plain:
            claim_and_fill(self, plain)
            return
        open_rows(bitmask, self.words, &view)
        try:
            if not 0 <= row < view.shape[0]:
                raise IndexError(f"there is no row {row} in a bitmask of {view.shape[0]}")
            if not arrays.array_type:
                learn_arrays(&arrays, sys.modules.get("numpy"), bitmask, &view)
            claim_and_fill(self, row_at(&view, row))
        finally:
            PyBuffer_Release(&view)

    def allowed_tokens(self):
        """The ids of the allowed tokens, in order, as a NumPy array."""
        import numpy as np

        row = np.empty((1, self.words), np.int32)
        self.fill_bitmask(row)
        return np.flatnonzero(np.unpackbits(row.astype("<i4").view(np.uint8), bitorder="little"))

    @cython.binding(False)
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
        cdef size_t count = self.output.tokens.size(), accepted = 0
        self.enter()
        try:
            while accepted < numbers.size() and numbers[accepted] >= 0 and self.output.take(numbers[accepted]):
                accepted += 1
        except ConstraintError:
            pass
        finally:
            self.output.rewind(count)
            self.busy = False
        return accepted

    def rollback(self, Py_ssize_t count=1):
        """Take back the last `count` tokens, and any failure that came after them."""
        if not 0 <= count <= <Py_ssize_t>self.output.tokens.size():
            raise ValueError(f"cannot roll back {count} tokens: the guide has {self.output.tokens.size()}")
        self.enter()
        try:
            if count:
                self.error, self.output.failed = None, False
            if self.drafter is not None:
                self.drafter.keep(self.output.tokens.size() - count)
            if self.successor is not None and self.output.tokens.size() - count < self.successor.tokens.size():
                self.successor = None
            if self.output.tokens.size() - count < self.output.forgotten:
                start_over(self, self.output.tokens.size() - count)
            else:
                self.output.rewind(self.output.tokens.size() - count)
        finally:
            self.busy = False

    def reset(self):
        self.rollback(self.output.tokens.size())
        self.error, self.output.failed = None, False

    def fork(self):
        """An independent guide at the same place, with the same history."""
        cdef Guide twin
        self.enter()
        try:
            twin = Guide.__new__(Guide, self.output.copy())
        finally:
            self.busy = False
        twin.load, twin.error, twin.failed_draft_at = self.load, self.error, self.failed_draft_at
        twin.context = self.context
        return twin

    def draft(self, Py_ssize_t count):
        """Up to `count` tokens that are likely to come next, and are all allowed. It changes nothing."""
        if count < 0:
            raise ValueError(f"cannot draft {count} tokens")
        self.enter()
        try:
            if self.drafter is None:
                self.drafter = Drafter(self.output.reader.program.tables.tokens, self.context or ())
            return self.drafter.draft(self.output, count)
        finally:
            self.busy = False

    def set_context(self, context):
        """Give the prompt's ids, for drafts to copy from, in place of any that it had."""
        numbers = tuple([self.token_id(token) for token in context])
        self.enter()
        self.context, self.drafter, self.busy = numbers, None, False

    def is_accepting(self):
        """Whether a stop token is allowed now."""
        cdef size_t count = self.output.tokens.size()
        cdef int stop
        self.enter()
        try:
            for stop in self.output.planner.stops:
                if self.output.take(stop):
                    return True
        except ConstraintError:
            pass
        finally:
            self.output.rewind(count)
            self.busy = False
        return False

    def set_budget(self, tokens):
        """End validly within so many more tokens, the stop token included. If that cannot be, raise a LimitError."""
        tokens = max(min(PyNumber_Index(tokens), MOST_BUDGET), -MOST_BUDGET)
        self.enter()
        try:
            self.output.set_budget(tokens)
        finally:
            self.busy = False

    def least_budget(self):
        """The smallest budget that `set_budget` would take now."""
        self.enter()
        try:
            return self.output.copy().least_budget()  # A copy, as the ending that it finds is kept.
        finally:
            self.busy = False

    @property
    def hurried(self):
        """Whether the budget narrowed a mask that a committed token came from."""
        return self.output.budget is not None and self.output.budget.hurried_at >= 0

    def is_finished(self):
        """Whether a stop token has been committed."""
        return self.output.finished_at != 0

    def forced_bytes(self):
        """What every completion starts with, up to a mebibyte."""
        self.enter()
        try:
            return b"" if self.output.finished_at or self.error is not None else forced_bytes(self.output.reader)
        finally:
            self.busy = False

    def explain(self, token):
        """Why the token is refused, or None if it is allowed."""
        cdef int number = self.token_id(token)
        if self.validate((number,)):
            return None
        if self.error is not None or self.output.finished_at:
            return Refusal("finished" if self.error is None else "failed")
        tokens = self.output.reader.program.tables.tokens
        if not self.output.planner.is_stop(number) and not is_text(tokens, number):
            return Refusal("special")
        self.enter()
        try:
            text = None if self.output.planner.is_stop(number) else tokens.vocabulary.tokens[number]
            return explain(self.output.reader, text) or Refusal("special" if self.output.budget is None else "budget")
        finally:
            self.busy = False

    @property
    def token_count(self):
        """How many tokens have been committed."""
        return self.output.tokens.size()

    @property
    def stop_ids(self):
        return tuple(self.output.planner.stops)

    @property
    def vocabulary_size(self):
        return self.size

    def __repr__(self):
        state = "failed" if self.error is not None else "finished" if self.output.finished_at else "running"
        return f"<Guide, {state}, {self.output.tokens.size()} tokens>"
