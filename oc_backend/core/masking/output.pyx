"""One output's place in a program: its tokens so far. It is a guide without the calls that users make.

Taking, planning and rewinding need no GIL. One thread at a time uses it. After any error, the caller rewinds it to the
tokens that it had.
"""

cimport cython

from oc_backend.core.endings.symbols cimport NO_ENDING
from oc_backend.core.masking.reader cimport begin_step, history_bytes, save, unwind
from oc_backend.core.tokens.parts cimport has_bit
from oc_backend.core.tokens.trie cimport token_length
from oc_backend.support.locks cimport acquire

from oc_backend.errors import LimitError

cdef enum:
    HISTORY_BYTES = 4 << 20  # Past this, only the newest save points are kept, and a longer rollback reads all again.
    KEPT_SAVE_POINTS = 32
    LEAST_CAUGHT_UP = 2  # tokens


cdef Budget budget_of(Output self):
    """Its budget, which is made on first use."""
    cdef int token
    if self.budget is None:
        self.budget = Budget(self.planner)
        for token in self.tokens:
            self.budget.bytes_read += token_length(self.planner.tokens, token)
    return self.budget


cdef inline int is_narrowed(Output self) except -1 nogil:
    return self.budget is not None and self.budget.may_narrow(self.tokens.size())


@cython.final
cdef class Output:
    def __cinit__(self, Reader reader not None, stops):
        self.reader, self.planner = reader, Planner(reader, stops)
        if reader.network.limits_tokens:
            self.budget = Budget(self.planner)

    cdef Output copy(self):
        cdef Output twin = Output(self.reader.copy(), self.planner.stops)
        twin.tokens, twin.forgotten, twin.finished_at = self.tokens, self.forgotten, self.finished_at
        twin.failed = self.failed
        if self.budget is not None:
            budget_of(twin).copy(self.budget)
        return twin

    cdef int catch_up(self, Output ahead, size_t count, size_t most_work) except -1:
        """Read on in the first `count` tokens of another output, and tell whether it can now take that one's place.

        It stops once it has spent `most_work`, but always reads more than a step adds.
        """
        cdef size_t least_count = self.tokens.size() + LEAST_CAUGHT_UP, work = 0
        cdef bint taken
        with nogil:
            while self.tokens.size() < count and (work < most_work or self.tokens.size() < least_count):
                self.forget_history()
                taken = self.take(ahead.tokens[self.tokens.size()])
                assert taken
                work += self.reader.work
        if self.tokens.size() < count:
            return False
        if ahead.budget is not None:
            budget_of(self).copy(ahead.budget)
            self.budget.rewind(&ahead.tokens, count)
        self.failed = ahead.failed
        return True

    cdef int set_budget(self, int64_t tokens) except -1:
        """Let it have at most so many more tokens, or raise a LimitError if no ending is known to fit."""
        cdef Budget budget = budget_of(self)
        cdef int64_t old_end = budget.end
        cdef size_t old_set_at = budget.set_at
        cdef int least
        budget.end, budget.set_at, budget.has_mask = self.tokens.size() + max(tokens, 0), self.tokens.size(), False
        if self.finished_at or self.failed or not budget.may_narrow(self.tokens.size()):
            return 0
        try:
            least = self.least_budget()
            if least > tokens:
                hint = f"Allow at least {least} tokens"
                raise LimitError(f"no output is known to fit a budget of {tokens} tokens", hint=hint, keyword="budget")
        except BaseException:
            budget.end, budget.set_at = old_end, old_set_at
            raise
        return 0

    cdef int least_budget(self) except -1:
        """The fewest more tokens, with the stop token, in which it is known to end."""
        cdef Budget budget = budget_of(self)
        cdef int least
        if self.finished_at:
            return 0
        try:
            least = budget.keep_shortest(&self.tokens)
        finally:
            self.rewind(self.tokens.size())
        if least == NO_ENDING:
            hint = "Ask for a shorter output, or check that the tokenizer can spell it"
            raise LimitError("no ending is known, so no budget can be kept", hint=hint, keyword="budget")
        return least

    cdef int take(self, int token) except -1 nogil:
        """Commit the token if it is allowed."""
        cdef bint allowed, stops = self.planner.is_stop(token)
        if self.failed or (self.finished_at and not stops):
            return False
        if not self.finished_at and is_narrowed(self):
            if not has_bit(self.budget.make_plan(&self.tokens).parts[0].data, token):
                return False
        save(self.reader)
        acquire(&self.reader.program.lock)
        try:
            begin_step(self.reader)
            allowed = self.finished_at or self.planner.read(token)
            if allowed and self.budget is not None:
                self.budget.note(token, &self.tokens)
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
        return self.budget.make_plan(&self.tokens) if is_narrowed(self) else self.planner.make_plan()

    cdef void rewind(self, size_t count) noexcept nogil:
        """Keep only the first `count` tokens, which are no fewer than `forgotten`."""
        unwind(self.reader, count - self.forgotten)
        if self.budget is not None:
            self.budget.rewind(&self.tokens, count)
        self.tokens.erase(self.tokens.begin() + count, self.tokens.end())
        if self.finished_at > count:
            self.finished_at = 0

    cdef int forget_history(self) except -1 nogil:
        """Bound the memory of the save points. Nobody may be about to rewind past the newest few."""
        cdef size_t count = self.reader.saved.size()
        if count >= 2 * KEPT_SAVE_POINTS and history_bytes(self.reader) > HISTORY_BYTES:
            self.reader.drop_oldest_saves(count - KEPT_SAVE_POINTS)
            self.forgotten += count - KEPT_SAVE_POINTS
        return 0
