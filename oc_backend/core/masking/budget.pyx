"""Keeps one output within its budget, and its parts within their token limits.

The promise is kept by induction. A token is allowed only if an ending is known to fit after it, or if it is the first
of such an ending. So there is always an ending that fits, and its first token is always allowed. Where a margin stood
in for a proof and was too small, the guide fails.
"""

cimport cython
from libc.string cimport memcmp

from oc_backend.core.endings.reach cimport Reach
from oc_backend.core.endings.symbols cimport NO_ENDING
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.completion cimport complete, count_token
from oc_backend.core.masking.plan cimport allows_nothing, clear_plan, write_plan
from oc_backend.core.tokens.parts cimport Part, has_bit, set_bit
from oc_backend.core.tokens.trie cimport token_length
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.locks cimport acquire

from oc_backend.errors import LimitError


cdef inline bint is_far(Budget self, size_t count) noexcept nogil:
    """Whether an ending fits after any next token. Once that fails, it fails for all later tokens."""
    cdef Reach reach = self.endings.reach
    if self.end == NO_BUDGET:
        return True
    if reach.fixed == NO_ENDING:
        return False
    return reach.fixed + reach.per_byte * <int64_t>self.bytes_read < self.end - <int64_t>count


cdef bint has_tight_part(Budget self) noexcept nogil:
    """Whether a next token could leave a terminal unable to end within its token limit."""
    cdef Thread thread
    cdef size_t i
    cdef int terminal, most
    if self.endings.starts_tight:
        return True
    for i in range(self.reader.first, self.reader.threads.size()):
        thread = self.reader.threads[i]
        terminal = self.reader.machine.starts[thread.start].terminal
        most = self.reader.network.terminals[terminal].most_tokens
        if most and most - thread.depth <= self.endings.rests[terminal]:
            return True
    return False


cdef inline int room_after(Budget self, size_t count) noexcept nogil:
    """The tokens left for an ending once the output has so many, without the stop token."""
    return min(self.end - <int64_t>count - 1, <int64_t>NO_ENDING - 1)


cdef Kept* kept_ending(Budget self, const vector[int]* tokens) noexcept nogil:
    """The newest ending, if the output has followed it since."""
    cdef Kept* kept = &self.kept.back() if not self.kept.empty() else NULL
    cdef size_t i
    if not kept or tokens.size() - kept.after > kept.tokens.size():
        return NULL
    for i in range(kept.after, tokens.size()):
        if tokens[0][i] != kept.tokens[i - kept.after]:
            return NULL
    return kept


cdef inline int next_token(const Kept* kept, size_t count) noexcept nogil:
    """The token that an ending has after the output's first so many, or -1."""
    return kept.tokens[count - kept.after] if kept and count - kept.after < kept.tokens.size() else -1


cdef int keep_ending(Budget self, const vector[int]* tokens, int enough) except -1 nogil:
    """Look for an ending, and tell whether it has become the last that is kept."""
    cdef Kept found
    found.after = tokens.size()
    if complete(self.reader, self.endings, enough, &found.tokens) == NO_ENDING:
        return False
    self.kept.push_back(found)
    return True


cdef int narrow_to_budget(Budget self, const vector[int]* tokens) except -1 nogil:
    cdef size_t count = tokens.size(), size = self.row.size() * sizeof(uint32_t)
    cdef Kept* kept
    cdef int token
    self.narrower.narrow(self.wide.data(), room_after(self, count + 1), self.row.data())
    if memcmp(self.row.data(), self.wide.data(), size):
        kept = kept_ending(self, tokens)
        if not kept and keep_ending(self, tokens, room_after(self, count)):
            kept = &self.kept.back()
        if kept and <int64_t>(kept.after + kept.tokens.size()) >= self.end:
            kept = NULL
        token = next_token(kept, count)
        if token >= 0 and has_bit(self.wide.data(), token):
            set_bit(self.row.data(), token)
        self.hurries = memcmp(self.row.data(), self.wide.data(), size) != 0
    return 0


cdef int keep_witness(Budget self, int token, const vector[int]* tokens) except -1 nogil:
    """Keep the ending that let a token in, unless the token follows the one that is kept."""
    cdef Kept found
    if next_token(kept_ending(self, tokens), tokens.size()) == token:
        return 0
    found.after = tokens.size() + 1
    if self.narrower.find_witness(token, &found.tokens):
        self.kept.push_back(found)
    return 0


cdef int make_mask(Budget self, const vector[int]* tokens) except -1 nogil:
    cdef int words = self.planner.tokens.words
    self.wide.resize(words)
    self.row.resize(words)
    self.hurries, self.is_near = False, not is_far(self, tokens.size())
    write_plan(self.planner.make_plan(), self.row.data(), words)
    acquire(&self.reader.program.lock)
    try:
        if self.reader.network.limits_tokens and has_tight_part(self):
            self.wide.swap(self.row)
            self.narrower.narrow(self.wide.data(), UNBOUNDED, self.row.data())
        if self.is_near:
            self.wide.swap(self.row)
            narrow_to_budget(self, tokens)
    finally:
        self.reader.program.charge()
        self.reader.program.lock.unlock()
    clear_plan(&self.plan)
    self.plan.parts.push_back(Part(self.row.data(), 1, True))
    if allows_nothing(&self.plan, words):
        refuse()
    self.has_mask = True
    return 0


cdef int refuse() except -1 with gil:
    raise LimitError("no ending is known that fits the tokens left", hint="Allow more tokens")


@cython.final
cdef class Budget:
    def __cinit__(self, Planner planner not None):
        self.reader, self.planner = planner.reader, planner
        self.endings = self.reader.program.endings_for(tuple(planner.stops))
        self.narrower = Narrower(planner, self.endings)
        self.end, self.hurried_at = NO_BUDGET, -1

    cdef int copy(self, Budget other) except -1 nogil:
        self.end, self.bytes_read, self.hurried_at = other.end, other.bytes_read, other.hurried_at
        self.set_at, self.kept = other.set_at, other.kept
        return 0

    cdef int may_narrow(self, size_t count) except -1 nogil:
        """Whether the mask after so many tokens has to come from `make_plan`."""
        cdef bint tight
        if not is_far(self, count):
            return True
        if not self.reader.network.limits_tokens:
            return False
        acquire(&self.reader.program.lock)
        tight = has_tight_part(self)
        self.reader.program.lock.unlock()
        return tight

    cdef Plan* make_plan(self, const vector[int]* tokens) except NULL nogil:
        """The narrowed plan. Its one part is a row of the budget's own, which the next mask overwrites."""
        if not self.has_mask:
            make_mask(self, tokens)
        return &self.plan

    cdef int note(self, int token, const vector[int]* tokens) except -1 nogil:
        """The reader has just taken a token after these. The caller holds `Program.lock`."""
        cdef size_t count = tokens.size()
        if self.has_mask and self.is_near and not self.planner.is_stop(token):
            keep_witness(self, token, tokens)
        if self.reader.network.limits_tokens and not self.planner.is_stop(token):
            count_token(self.reader, self.endings)
        if self.has_mask and self.hurries and self.hurried_at < 0:
            self.hurried_at = count
        self.bytes_read += token_length(self.planner.tokens, token)
        self.has_mask = False
        return 0

    cdef void rewind(self, const vector[int]* tokens, size_t count) noexcept nogil:
        """The output is about to keep only its first `count` tokens."""
        cdef vector[int]* ending
        cdef size_t i
        for i in range(count, tokens.size()):
            self.bytes_read -= token_length(self.planner.tokens, tokens[0][i])
            self.has_mask = False
        while not self.kept.empty() and self.kept.back().after > max(count, self.set_at):
            self.kept.pop_back()
        if count < self.set_at:  # Only the way that the output took is known to fit from before the budget was set.
            if not self.kept.empty() and self.kept.back().after == self.set_at:
                self.kept.erase(self.kept.begin(), self.kept.end() - 1)
                ending = &self.kept[0].tokens
                ending.insert(ending.begin(), tokens.data() + count, tokens.data() + self.set_at)
                self.kept[0].after = count
            else:
                self.kept.clear()
            self.set_at = count
        if self.hurried_at >= <Py_ssize_t>count:
            self.hurried_at = -1

    cdef int keep_shortest(self, const vector[int]* tokens) except -1 nogil:
        """Keep the shortest ending that is known, and return its tokens with the stop token, or NO_ENDING."""
        cdef Kept* kept = kept_ending(self, tokens)
        cdef Kept* older
        cdef int known = kept.after + kept.tokens.size() - tokens.size() if kept else NO_ENDING
        acquire(&self.reader.program.lock)
        try:
            kept = &self.kept.back() if keep_ending(self, tokens, 0) else NULL
        finally:
            self.reader.program.lock.unlock()
        if kept and <int>kept.tokens.size() >= known:  # The rest of the older one takes its place.
            older = &self.kept[self.kept.size() - 2]
            kept.tokens.assign(older.tokens.end() - known, older.tokens.end())
        elif kept:
            known = kept.tokens.size()
        return min(known + 1, <int>NO_ENDING)
