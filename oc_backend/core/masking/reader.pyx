"""The one transition routine: every reading of the text so far, stepped a byte at a time.

Masks, `advance`, `validate` and the recognizer all go through it. A terminal that could end is shifted only when the
next byte asks for it. Marks form a stack to come back to. The caller holds the program's lock.
"""

cimport cython
from libc.string cimport memcmp
from libcpp.algorithm cimport binary_search, sort, unique

from oc_backend.core.lexer.lexemes cimport DONE
from oc_backend.core.machines.machine cimport Position
from oc_backend.core.rules.memory cimport IN_ESCAPE, IN_EXPONENT, IN_NUMBER, IN_STRING, Capture, at_risk, is_open
from oc_backend.core.network.network cimport ECHO, IN_JSON, KEY, NAMING, OPEN_KEY, SCARCE_KEY, TOKENS, WORDS
from oc_backend.core.tokens.parts cimport has_bit
from oc_backend.core.machines.threads cimport add_next_bytes, begin_thread, is_whole, position_after, step_pattern, step_words
from oc_backend.core.tokens.trie cimport IS_TEXT
from oc_backend.support.storage cimport add_byte, add_bytes, drop_byte, fill_bytes, has_byte, next_byte

cdef const uint8_t* CLOSERS = b']}"'
cdef const uint8_t* SPACES = b"\t\n\r "


cdef bint is_before(const Thread& left, const Thread& right) noexcept nogil:
    return memcmp(&left, &right, sizeof(Thread)) < 0


cdef bint is_same(const Thread& left, const Thread& right) noexcept nogil:
    return memcmp(&left, &right, sizeof(Thread)) == 0


cdef inline int step_thread(Reader self, const Terminal* terminal, Thread thread, uint8_t byte) except -1 nogil:
    """Add the thread's successor, if it has one."""
    if thread.state:
        if not step_pattern(self.network.tables.lexicon, &thread, byte):
            return False
        if terminal.marks & (OPEN_KEY | SCARCE_KEY) and thread.state.phase == DONE and (
            self.memory.is_key_taken(terminal.first)
        ):
            self.blame, self.blamed_start = REPEATED_KEY, thread.start
            return False
    elif terminal.kind == WORDS:
        if not step_words(terminal.words.spans, &thread, byte) or terminal.action == KEY and not (
            self.machine.frames.allows_any(terminal, self.machine.starts[thread.start].frame, thread.low, thread.high)
        ):
            return False
    elif thread.low == thread.high:
        return False
    elif self.memory.spellings[thread.low] == byte:
        thread.low += 1
    else:
        self.blame, self.blamed_start = UNEQUAL, thread.start
        return False
    self.threads.push_back(thread)
    return True


cdef int begin_echo(Reader self, const Terminal* terminal, int start, uint8_t byte) except -1 nogil:
    cdef const Capture* source = self.memory.captured(terminal.source)
    cdef int alive = step_thread(self, terminal, Thread(NULL, start, source.begin, source.middle, 0), byte)
    if source.end > source.middle:
        alive |= step_thread(self, terminal, Thread(NULL, start, source.middle, source.end - 2, 0), byte)
        if terminal.second:
            alive |= step_thread(self, terminal, Thread(NULL, start, source.middle, source.end, 0), byte)
    return alive


cdef int begin(Reader self, const Terminal* terminal, int start, uint8_t byte) except -1 nogil:
    """Add the threads that start the terminal with this byte, if the value before it meets its rules."""
    cdef int check
    if terminal.kind == ECHO:
        return begin_echo(self, terminal, start, byte)
    if not step_thread(self, terminal, begin_thread(terminal, start), byte):
        return False
    for check in range(terminal.first_check, terminal.end_check):
        if not self.memory.passes(&self.network.checks[check]):
            self.blame, self.blamed_start = check, start
            self.threads.pop_back()
            return False
    if terminal.first_check < terminal.end_check:
        self.cleared |= not is_open(&self.memory.cursor, self.memory.cursor.top.outer_risk)
    return True


cdef inline int unite(Reader self) except -1 nogil:
    if self.reached.size() > 1:
        sort(self.reached.begin(), self.reached.end())
        self.reached.erase(unique(self.reached.begin(), self.reached.end()), self.reached.end())
        if self.reached.size() > 1:
            self.machine.merge(&self.reached)
    return 0


cdef inline int replace(Reader self, size_t end) except -1 nogil:
    """Make the threads from `end` on the current ones. The old ones stay only if a mark holds them."""
    cdef size_t count = self.threads.size() - end, i
    if count > 2 or (count == 2 and self.threads[end].start == self.threads[end + 1].start):
        sort(self.threads.begin() + end, self.threads.end(), is_before)
        count = unique(self.threads.begin() + end, self.threads.end(), is_same) - self.threads.begin() - end
    if count > self.program.most_readings:
        self.machine.refuse("readings")
    self.first = self.marks.back().end if not self.marks.empty() else 0
    if self.first != end:
        for i in range(count):
            self.threads[self.first + i] = self.threads[end + i]
    self.threads.erase(self.threads.begin() + self.first + count, self.threads.end())
    return count > 0


cdef bint has_token(const Terminal* terminal, int token) noexcept nogil:
    if terminal.tokens.dense:
        return has_bit(terminal.tokens.data, token)
    return binary_search(terminal.tokens.data, terminal.tokens.data + terminal.tokens.count, <unsigned>token)


cdef int offer_choices(Reader self) except -1 nogil:
    """Go one level deeper in a search. Whitespace changes no value, so it is tried only where it may be needed."""
    cdef Choices choices
    cdef int phase = self.memory.cursor.phase, i
    self.next_bytes(&choices.left)
    fill_bytes(&choices.spaces, False)
    for i in range(0 if phase in (IN_STRING, IN_ESCAPE) else 4):
        if has_byte(&choices.left, SPACES[i]):
            drop_byte(&choices.left, SPACES[i])
            add_byte(&choices.spaces, SPACES[i])
    choices.needs_spaces = True
    self.choices.push_back(choices)
    return self.mark()


cdef int pick(Choices* choices) noexcept nogil:
    """The next byte to try, or 256. Closing comes first, since a way out is most often right there."""
    cdef int byte = next_byte(&choices.left, 0), i
    if byte == 256 and choices.needs_spaces:
        choices.left, choices.needs_spaces = choices.spaces, False
        byte = next_byte(&choices.left, 0)
    for i in range(3):
        if has_byte(&choices.left, CLOSERS[i]):
            byte = CLOSERS[i]
            break
    if byte < 256:
        drop_byte(&choices.left, byte)
    return byte


@cython.final
cdef class Reader:
    def __cinit__(self, Program program not None):
        self.program, self.network, self.machine = program, program.network, program.machine
        self.memory = Memory(program.given) if program.given is not None else None
        self.threads.push_back(Thread(NULL, program.origin, 0, 0, 0))

    cdef Reader copy(self):
        cdef Reader twin = Reader(self.program)
        twin.threads, twin.first, twin.marks, twin.cursors = self.threads, self.first, self.marks, self.cursors
        if self.memory is not None:
            twin.memory.copy(self.memory)
        return twin

    cdef int mark(self) except -1 nogil:
        if self.memory is not None:
            self.cursors.push_back(self.memory.cursor)
            self.memory.save(&self.cursors.back())
        self.marks.push_back(Mark(self.first, self.threads.size()))
        return 0

    cdef void restore(self) noexcept nogil:
        """Go back to the newest mark, and keep it."""
        self.first = self.marks.back().first
        self.threads.erase(self.threads.begin() + self.marks.back().end, self.threads.end())
        if self.memory is not None:
            self.memory.restore(&self.cursors.back())

    cdef void unmark(self) noexcept nogil:
        self.marks.pop_back()
        if self.memory is not None:
            self.cursors.pop_back()

    cdef void back(self, size_t count) noexcept nogil:
        """Go back to where there were only `count` marks."""
        if self.marks.size() > count:
            while self.marks.size() > count + 1:
                self.unmark()
            self.restore()
            self.unmark()

    cdef int step(self, uint8_t byte, int needed) except -1 nogil:
        """Read a byte with the terminals that have the `needed` marks. If none can, go back to a mark next."""
        cdef size_t end = self.threads.size(), i
        cdef const Terminal* terminal
        cdef Position* position
        cdef int marks = 0, number, at, start
        self.reached.clear()
        for i in range(self.first, end):
            terminal = terminal_of(self, self.threads[i].start)
            if is_whole(terminal, &self.threads[i]) and has_byte(&terminal.follow, byte):
                number = position_after(self.machine, terminal, &self.threads[i])
                self.work += self.machine.starts[self.threads[i].start].cost
                if has_byte(&self.machine.positions[number].bytes_, byte):
                    self.reached.push_back(number)
            if terminal.marks & needed == needed and step_thread(self, terminal, self.threads[i], byte):
                marks |= terminal.marks
        unite(self)
        for number in self.reached:
            position = &self.machine.positions[number]
            for at in range(position.first, position.end):
                start = self.machine.listed[at]
                terminal = terminal_of(self, start)
                if has_byte(&terminal.starts, byte) and terminal.marks & needed == needed and (
                    begin(self, terminal, start, byte)
                ):
                    marks |= terminal.marks
        if marks & IN_JSON:
            self.memory.step(byte, marks)
        elif self.memory is not None:
            self.memory.leave()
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
        """Read a token as its bytes and as itself. One that `stops` is never text."""
        cdef size_t offset = self.network.tables.tokens.starts[token], end
        cdef size_t length = self.network.tables.tokens.starts[token + 1] - offset
        cdef const uint8_t* data = self.network.tables.tokens.data + offset
        cdef const Terminal* terminal
        cdef int number, at, alive = False
        self.whole_token.clear()
        if self.network.reads_tokens:
            self.find_positions()
            for number in self.reached:
                for at in range(self.machine.positions[number].first, self.machine.positions[number].end):
                    terminal = terminal_of(self, self.machine.listed[at])
                    if terminal.kind == TOKENS and has_token(terminal, token) and not (stops and terminal.second):
                        self.whole_token.push_back(Thread(NULL, self.machine.listed[at], 0, 0, 0))
        if self.network.tables.tokens.traits[token] & IS_TEXT:
            alive = not stops and self.read(data, length, 0)
        elif binary_search(self.program.named.begin(), self.program.named.end(), token):
            alive = self.read(data, length, NAMING)
        if self.whole_token.empty():
            return alive
        end = self.first if alive else self.threads.size()
        self.threads.insert(self.threads.end(), self.whole_token.begin(), self.whole_token.end())
        return replace(self, end)

    cdef int find_positions(self) except -1 nogil:
        """Put into `reached` where the threads are if they end here."""
        cdef const Terminal* terminal
        cdef size_t i
        self.reached.clear()
        for i in range(self.first, self.threads.size()):
            terminal = terminal_of(self, self.threads[i].start)
            if is_whole(terminal, &self.threads[i]):
                self.reached.push_back(position_after(self.machine, terminal, &self.threads[i]))
        return unite(self)

    cdef int accepts(self) except -1 nogil:
        cdef int number
        self.find_positions()
        for number in self.reached:
            if self.machine.positions[number].accepts:
                return True
        return False

    cdef int next_bytes(self, ByteSet* found) except -1 nogil:
        """At least the bytes that can be read next."""
        cdef const Terminal* terminal
        cdef Thread thread
        cdef size_t i
        cdef int number
        fill_bytes(found, False)
        for i in range(self.first, self.threads.size()):
            thread = self.threads[i]
            terminal = terminal_of(self, thread.start)
            if thread.state or terminal.kind == WORDS:
                add_next_bytes(self.network.tables.lexicon, terminal, &thread, found)
            elif thread.low < thread.high:
                add_byte(found, self.memory.spellings[thread.low])
        self.find_positions()
        for number in self.reached:
            add_bytes(found, &self.machine.positions[number].bytes_)
        return 0

    cdef int is_live(self) except -1 nogil:
        """Whether the text can be finished. The structure always can, so this looks for a way past the rules.

        A search goes on only while the value could equal a forbidden one, so it fails at most once for each spelling
        of each of those.
        """
        cdef size_t base = self.marks.size()
        cdef int byte, phase
        if self.memory is None or not at_risk(&self.memory.cursor):
            return True
        self.choices.clear()
        offer_choices(self)
        while True:
            byte, phase = pick(&self.choices.back()), self.memory.cursor.phase
            if byte == 256:
                self.choices.pop_back()
                self.unmark()
                if self.choices.empty():
                    return False
                self.restore()
                continue
            self.spend()
            self.cleared = False
            if not self.step(byte, 0):
                self.restore()
            elif self.cleared or not at_risk(&self.memory.cursor):
                self.back(base)
                return True
            else:
                if phase != IN_NUMBER and phase != IN_EXPONENT:
                    self.choices[self.choices.size() - 1].needs_spaces = False
                offer_choices(self)

    cdef int spend(self) except -1 nogil:
        self.work += 1 + (self.threads.size() - self.first) // 4
        return self.machine.refuse("step_work") if self.work > self.machine.most_work else 0
