"""The one transition routine: every reading of the text so far, stepped a byte at a time.

Masks, `advance`, `validate` and the recognizer all go through it. A terminal that could end is shifted only when the
next byte asks for it. A step that fails leaves the reader with no threads, so whoever tries one makes a save point
first.

A reader belongs to one guide or recognizer. Its methods use the machine, so the caller holds `Program.lock`; save
points need no lock.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcmp
from libcpp.algorithm cimport binary_search, is_sorted, sort, unique

from oc_backend.core.lexer.lexemes cimport AFTER_QUOTE, PatternState, transitions_of
from oc_backend.core.machines.machine cimport Position
from oc_backend.core.machines.threads cimport (
    add_next_bytes, begin_thread, find_barred_bytes, is_out_of_tokens, is_whole, may_come, position_after,
    step_pattern, step_quote, step_suffixes, step_words,
)
from oc_backend.core.network.network cimport (
    DICTATED, IN_JSON, PATTERN, QUOTE, SUBSTRING, TOKENS, WORDS, has_roles, is_among,
)
from oc_backend.core.rules.facts cimport holds, learn
from oc_backend.core.rules.memory cimport is_risky
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.parts cimport has_bit
from oc_backend.core.tokens.suffixes cimport STARTS_CHUNK, Suffixes
from oc_backend.core.tokens.trie cimport is_text, token_bytes, token_length
from oc_backend.grammar.terminals cimport SPELLS_TOKENS
from oc_backend.support.bytesets cimport add_bytes, fill_bytes, has_byte
from oc_backend.support.integers cimport mix
from oc_backend.support.locks cimport assert_held

cdef enum:
    MOST_HISTORIES = 16
    MOST_HISTORY_BYTES = 1 << 20
    LARGE_DERIVATIVE = 1000  # steps. Keeping count of smaller ones would slow every ordinary pattern.


cdef cppclass History:
    vector[Thread] threads
    vector[SavePoint] saved
    vector[Cursor] cursors


# The empty buffers of readers that are gone, which spare new ones growing into fresh pages. The GIL guards them.
cdef vector[History] histories
histories.reserve(MOST_HISTORIES)


cdef bint is_before(const Thread& left, const Thread& right) noexcept nogil:
    # By start first, so that threads which only step on stay in order.
    return left.start < right.start if left.start != right.start else memcmp(&left, &right, sizeof(Thread)) < 0


cdef bint is_same(const Thread& left, const Thread& right) noexcept nogil:
    return memcmp(&left, &right, sizeof(Thread)) == 0


cdef inline int judge_end(Reader self, int check, int start) except -1 nogil:
    if (<Rule>self.program.rules[check]).allows_end(self.memory):
        self.passed.push_back(check)
        return True
    self.blame, self.blamed_start = check, start
    return False


cdef int judge_own_byte(Reader self, const Terminal* terminal, Thread* thread, uint8_t byte) except -1 nogil:
    """Ask the rule on the terminal's own text. A dictated one that could have ended takes no blame for what follows."""
    cdef bint was_whole = terminal.kind == DICTATED and is_whole(terminal, thread)
    if thread.state and thread.state.phase == AFTER_QUOTE:
        return judge_end(self, terminal.own_check, thread.start)
    if (<Rule>self.program.rules[terminal.own_check]).allows_byte(self.memory, thread, byte):
        return True
    if not was_whole:
        self.blame, self.blamed_start = terminal.own_check, thread.start
    return False


cdef int step_substring(Reader self, const Suffixes* suffixes, Thread within, uint8_t byte) except -1 nogil:
    cdef Thread starting = within
    cdef size_t count = self.threads.size()
    if step_suffixes(suffixes, &within, byte):
        self.threads.push_back(within)
    if step_suffixes(suffixes, &starting, byte | STARTS_CHUNK):
        self.threads.push_back(starting)
    return self.threads.size() > count


cdef inline int may_end_before(
    Reader self, const Terminal* terminal, const Thread* thread, uint8_t byte
) except -1 nogil:
    cdef const ByteSet* barred
    if not is_whole(terminal, thread) or not has_byte(&terminal.follow, byte):
        return False
    return not find_barred_bytes(self.network.tables.lexicon, terminal, thread, &barred) or not has_byte(barred, byte)


cdef int pay_for_large_derivative(Reader self, const PatternState* state) except -1 nogil:
    """Like a shift, it counts once in each step of the machine, whether it is new or not."""
    cdef uint64_t member = mix(0, state.number)
    if self.paid_step != self.machine.step:
        self.paid_step = self.machine.step
        forget(&self.paid, 0)
    if holds(&self.paid, member):
        return 0
    learn(&self.paid, member)
    return spend(self, state.derivative_steps)


cdef inline int derive(Reader self, PatternState* state) except -1 nogil:
    """Make the transitions of a thread's state, if it has one, and pay for them. A mask may not have needed them."""
    if not state:
        return 0
    transitions_of(self.network.tables.lexicon, state)
    return pay_for_large_derivative(self, state) if state.derivative_steps > LARGE_DERIVATIVE else 0


cdef inline int step_thread(Reader self, const Terminal* terminal, Thread thread, uint8_t byte) except -1 nogil:
    """Add the thread's successor, if it has one."""
    derive(self, thread.state)
    if terminal.kind == PATTERN:
        if is_out_of_tokens(terminal, &thread) or not step_pattern(self.network.tables.lexicon, &thread, byte):
            return False
    elif terminal.kind == WORDS:
        if not step_words(terminal.words.spans, &thread, byte) or not may_come(self.machine, terminal, &thread):
            return False
    elif terminal.kind == SUBSTRING:
        return step_substring(self, terminal.suffixes, thread, byte)
    elif terminal.kind == QUOTE:
        if not step_quote(self.network.tables.lexicon, terminal, &thread, byte):
            return False
    elif terminal.kind == TOKENS:
        return False
    if terminal.own_check >= 0 and not judge_own_byte(self, terminal, &thread, byte):
        return False
    self.threads.push_back(thread)
    return True


cdef int begin_dictated(Reader self, const Terminal* terminal, int start, uint8_t byte) except -1 nogil:
    cdef int alive = False
    cdef Thread thread
    self.spare.clear()
    (<Rule>self.program.rules[terminal.own_check]).dictate(self.memory, start, &self.spare)
    for thread in self.spare:
        alive |= step_thread(self, terminal, thread, byte)
    return alive


cdef int begin(Reader self, const Terminal* terminal, int start, uint8_t byte) except -1 nogil:
    """Add the threads that start the terminal with this byte, if the value before it meets its rules."""
    cdef size_t passed = self.passed.size()
    cdef int check
    if terminal.kind == DICTATED:
        return begin_dictated(self, terminal, start, byte)
    if not step_thread(self, terminal, begin_thread(terminal, start), byte):
        return False
    if terminal.first_check == terminal.end_check:
        return True
    self.memory.end_scalar()
    for check in range(terminal.first_check, terminal.end_check):
        if not judge_end(self, check, start):
            self.threads.pop_back()
            self.passed.resize(passed)
            return False
    if self.memory.cursor.top.has_value:
        self.left_risk |= not is_risky(&self.memory.cursor, self.memory.cursor.top.outer_risk)
    return True


cdef inline int unite(Reader self) except -1 nogil:
    """Leave no position in `reached` twice, and only one if the machine can merge them."""
    if self.reached.size() > 1:
        sort(self.reached.begin(), self.reached.end())
        self.reached.erase(unique(self.reached.begin(), self.reached.end()), self.reached.end())
        if self.reached.size() > 1:
            self.machine.work = 0
            self.machine.merge(&self.reached)
            spend(self, self.machine.work)
    return 0


cdef inline int replace(Reader self, size_t end) except -1 nogil:
    """Make the threads from `end` on the current ones. The old ones stay only if a save point holds them."""
    cdef size_t count = self.threads.size() - end, i
    if count > 2 or (count == 2 and self.threads[end].start == self.threads[end + 1].start):
        if not is_sorted(self.threads.begin() + end, self.threads.end(), is_before):
            sort(self.threads.begin() + end, self.threads.end(), is_before)
        count = unique(self.threads.begin() + end, self.threads.end(), is_same) - self.threads.begin() - end
    if count > self.program.most_readings:
        self.machine.refuse("readings")
    self.first = self.saved.back().end if not self.saved.empty() else 0
    if self.first != end:
        for i in range(count):
            self.threads[self.first + i] = self.threads[end + i]
    self.threads.erase(self.threads.begin() + self.first + count, self.threads.end())
    return count > 0


cdef inline int follow_in_memory(Reader self, uint8_t byte, int roles) except -1 nogil:
    """`roles` are those of all the terminals that took the byte."""
    cdef int check
    for check in self.passed:
        (<Rule>self.program.rules[check]).observe(self.memory)
    self.passed.clear()
    if roles & IN_JSON:
        self.memory.step(byte, roles)
    else:
        self.memory.leave()
    return 0


cdef bint has_token(const Terminal* terminal, int token) noexcept nogil:
    if terminal.tokens.dense:
        return has_bit(terminal.tokens.data, token)
    return binary_search(terminal.tokens.data, terminal.tokens.data + terminal.tokens.count, <unsigned>token)


cdef void trade_history(Reader self, History* history) noexcept:
    self.threads.swap(history.threads)
    self.saved.swap(history.saved)
    self.cursors.swap(history.cursors)


@cython.final
cdef class Reader:
    def __cinit__(self, Program program not None):
        self.program, self.network, self.machine = program, program.network, program.machine
        self.memory = Memory(program.given) if program.given is not None else None
        if not histories.empty():
            trade_history(self, &histories.back())
            histories.pop_back()
        self.threads.push_back(Thread(NULL, program.origin, 0, 0, 0))

    def __dealloc__(self):
        if histories.size() < MOST_HISTORIES and (
            sizeof(Thread) * self.threads.capacity() + sizeof(Cursor) * self.saved.capacity() <= MOST_HISTORY_BYTES
        ):
            self.threads.clear()
            self.saved.clear()
            self.cursors.clear()
            histories.resize(histories.size() + 1)
            trade_history(self, &histories.back())

    cdef Reader copy(self):
        cdef Reader twin = Reader(self.program)
        twin.threads, twin.first, twin.saved, twin.cursors = self.threads, self.first, self.saved, self.cursors
        if self.memory is not None:
            twin.memory.copy(self.memory)
        return twin

    cdef void drop_oldest_saves(self, size_t count) noexcept nogil:
        """Forget so many save points, but not all, and the threads that only they held."""
        cdef int unused = self.saved[count].first
        cdef size_t i
        self.threads.erase(self.threads.begin(), self.threads.begin() + unused)
        self.first -= unused
        self.saved.erase(self.saved.begin(), self.saved.begin() + count)
        for i in range(self.saved.size()):
            self.saved[i] = SavePoint(self.saved[i].first - unused, self.saved[i].end - unused)
        if self.memory is not None:
            self.cursors.erase(self.cursors.begin(), self.cursors.begin() + count)

    cdef int step(self, uint8_t byte, int needed) except -1 nogil:
        """Read a byte with the terminals that have the `needed` roles, and tell whether any could."""
        cdef size_t end = self.threads.size(), i
        cdef const Terminal* terminal
        cdef Position* position
        cdef int roles = 0, number, at, start
        assert_held(&self.program.lock)
        self.reached.clear()
        self.passed.clear()
        spend(self, BYTE_WORK + THREAD_WORK * (end - self.first))
        for i in range(self.first, end):
            terminal = terminal_of(self, self.threads[i].start)
            if may_end_before(self, terminal, &self.threads[i], byte):
                number = position_after(self.machine, terminal, &self.threads[i])
                spend(self, self.machine.work)
                if has_byte(&self.machine.positions[number].bytes_, byte):
                    self.reached.push_back(number)
            if has_roles(terminal, needed) and step_thread(self, terminal, self.threads[i], byte):
                roles |= terminal.roles
        unite(self)
        for number in self.reached:
            position = &self.machine.positions[number]
            spend(self, position.end - position.first)
            for at in range(position.first, position.end):
                start = self.machine.listed[at]
                terminal = terminal_of(self, start)
                if has_byte(&terminal.starts, byte) and has_roles(terminal, needed):
                    if begin(self, terminal, start, byte):
                        roles |= terminal.roles
        if self.memory is not None:
            follow_in_memory(self, byte, roles)
        return replace(self, end)

    cdef int read(self, const uint8_t* data, size_t length, int needed) except -1 nogil:
        cdef size_t i
        for i in range(length):
            if not self.step(data[i], needed):
                return False
        if self.memory is not None and self.memory.nbytes() > self.program.most_memory:
            self.machine.refuse("memory_bytes")
        return True

    cdef int read_token(self, int token, bint stops) except -1 nogil:
        """Read a token as its bytes and as itself. One that `stops` the output is never text."""
        cdef const uint8_t* data = token_bytes(self.network.tables.tokens, token)
        cdef size_t length = token_length(self.network.tables.tokens, token), end
        cdef vector[Thread] as_itself
        cdef int alive = False
        if self.network.reads_tokens:
            self.find_positions()
            self.begin_whole_token(token, stops, &as_itself)
        if is_text(self.network.tables.tokens, token) and not is_among(&self.network.reserved, token):
            alive = not stops and self.read(data, length, ANY_ROLE)
        elif is_among(&self.program.named, token):
            alive = self.read(data, length, SPELLS_TOKENS)
        if as_itself.empty():
            return alive
        end = self.first if alive else self.threads.size()
        self.threads.insert(self.threads.end(), as_itself.begin(), as_itself.end())
        return replace(self, end)

    cdef int begin_whole_token(self, int token, bint stops, vector[Thread]* threads) except -1 nogil:
        """Add a thread for each TOKENS terminal that takes the token, at the positions that were last found."""
        cdef const Terminal* terminal
        cdef int number, at, start
        for number in self.reached:
            for at in range(self.machine.positions[number].first, self.machine.positions[number].end):
                start = self.machine.listed[at]
                terminal = terminal_of(self, start)
                if terminal.kind == TOKENS and has_token(terminal, token) and not (stops and terminal.excludes):
                    threads.push_back(Thread(NULL, start, 0, 0, 0))
        return 0

    cdef int find_positions(self) except -1 nogil:
        """Put into `reached` where the threads are if they end here."""
        cdef const Terminal* terminal
        cdef size_t i
        self.reached.clear()
        for i in range(self.first, self.threads.size()):
            terminal = terminal_of(self, self.threads[i].start)
            if is_whole(terminal, &self.threads[i]):
                self.reached.push_back(position_after(self.machine, terminal, &self.threads[i]))
                spend(self, self.machine.work)
        return unite(self)

    cdef int accepts(self) except -1 nogil:
        """Whether the text is complete."""
        cdef int number
        self.find_positions()
        for number in self.reached:
            if self.machine.positions[number].accepts:
                return True
        return False

    cdef int next_bytes(self, ByteSet* found) except -1 nogil:
        """At least the bytes that can be read next."""
        cdef const Terminal* terminal
        cdef const Thread* thread
        cdef size_t i
        cdef int number
        fill_bytes(found, False)
        for i in range(self.first, self.threads.size()):
            thread = &self.threads[i]
            terminal = terminal_of(self, thread.start)
            derive(self, thread.state)
            if terminal.kind == DICTATED:
                (<Rule>self.program.rules[terminal.own_check]).add_next_bytes(self.memory, thread, found)
            elif terminal.kind != TOKENS:
                add_next_bytes(self.network.tables.lexicon, terminal, thread, found)
        self.find_positions()
        for number in self.reached:
            add_bytes(found, &self.machine.positions[number].bytes_)
        return 0
