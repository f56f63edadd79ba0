"""Side memory: follows the JSON text, and remembers the keys and values that rules compare.

It is a function of the text and of the marks on the terminals that read it, so one memory serves every reading, and
each reading asks only the questions of its own rules. Values are compared by 64-bit fingerprint.

It also knows when a rule cannot bite. A value that holds a string or number unlike any remembered one, or more values
than any, differs from them all. Until then it is at risk, and the reader looks ahead.
"""

cimport cython
from libc.math cimport fabs, floor
from libc.stdio cimport snprintf

from oc_backend.core.rules.facts cimport forget, holds, learn, make_room
from oc_backend.core.tokens.hashing cimport AFTER_QUOTE, hash_byte, hash_bytes
from oc_backend.core.network.network cimport NOT_EQUAL, OPEN_KEY, REMEMBER, SCARCE_KEY, TIGHT, UNIQUE_ITEMS, WIDE
from oc_backend.core.rules.numerals cimport LEADING_DIGITS, Numeral, read_numeral
from oc_backend.core.tokens.words cimport spell
from oc_backend.support.storage cimport add_byte, mix

cdef enum:  # What a fact is about. A string's prefix is its bare hash.
    WHOLE_STRING, DIGITS, ALL_DIGITS, ITEM, USED_KEY, DECLARED_KEY, SOME_KEY, ARRAY, OBJECT, LITERAL


cdef inline uint64_t fact(int kind, int scope, uint64_t about) noexcept nogil:
    return mix(<uint64_t>scope << 4 | kind, about)


cdef inline bint is_known(Memory self, uint64_t fact) noexcept nogil:
    return holds(&self.facts, fact) or holds(&self.given.facts, fact)


cdef inline void notice(Memory self, uint64_t fact) noexcept nogil:
    """The string or number being read has this fact. If no remembered one has, it is fresh."""
    if self.cursor.top.risk.offset > self.cursor.fresh and not is_known(self, fact):
        self.cursor.fresh = self.text.size()


cdef inline bint is_milestone(size_t length) noexcept nogil:
    """Whether a string's prefixes of this length are remembered. With fewer, a string is found fresh a little later."""
    return length <= 3 or length % 8 == 0


cdef inline bint is_remembered(const Level* level) noexcept nogil:
    return level.remembers or level.within


cdef inline void end_value(Memory self, uint64_t value, int end) noexcept nogil:
    self.cursor.value, self.cursor.value_end, self.cursor.phase = value, end, BETWEEN
    self.cursor.values += 1
    self.cursor.top.has_value = True


cdef int end_string(Memory self, int marks) except -1 nogil:
    cdef Cursor* cursor = &self.cursor
    cdef Level* top = &cursor.top
    cdef uint64_t whole = fact(WHOLE_STRING, 0, cursor.leaf), prefix = AFTER_QUOTE
    cdef size_t at, end = self.text.size()
    notice(self, whole)
    if is_remembered(top) or marks & SCARCE_KEY:
        for at in range(cursor.value_begin + 1, end):
            prefix = hash_byte(prefix, self.text[at])
            if is_milestone(at - cursor.value_begin):
                learn(&self.facts, prefix)
        learn(&self.facts, whole)
    if is_remembered(top) or marks & (OPEN_KEY | SCARCE_KEY):
        add_byte(&cursor.endings, self.text.back())
    if marks & (OPEN_KEY | SCARCE_KEY):
        learn(&self.facts, fact(USED_KEY, top.offset, cursor.leaf))
        learn(&self.facts, fact(SOME_KEY, 0, cursor.leaf))
    if top.wants_key:
        top.key, top.wants_key, top.risk, cursor.phase = cursor.leaf, False, top.outer_risk, BETWEEN
    else:
        end_value(self, whole, end + 1)
    return 0


cdef inline uint64_t stripped(uint64_t digits) noexcept nogil:
    while digits % 10 == 0 and digits:
        digits //= 10
    return digits


cdef int learn_digits(Memory self) except -1 nogil:
    """Remember how the number's leading digits start. If it has more, a text of it may lead with the next ones up."""
    cdef uint64_t digits
    cdef int above
    for above in range(1 + (self.cursor.digit_count == LEADING_DIGITS)):
        digits = stripped(self.cursor.leaf + above)
        learn(&self.facts, fact(ALL_DIGITS, 0, digits))
        while digits and not holds(&self.facts, fact(DIGITS, 0, digits)):
            learn(&self.facts, fact(DIGITS, 0, digits))
            digits = stripped(digits // 10)
    return 0


cdef int end_scalar(Memory self) except -1 nogil:
    """Finish a number or a literal, which only the next byte shows to have ended."""
    cdef Cursor* cursor = &self.cursor
    cdef int end = self.text.size()
    cdef Numeral numeral
    if cursor.phase == IN_LITERAL:
        end_value(self, fact(LITERAL, 0, self.text[cursor.value_begin]), end)
    elif cursor.phase != BETWEEN:
        numeral.fingerprint = 0
        if is_remembered(&cursor.top):
            read_numeral(&self.text[cursor.value_begin], end - cursor.value_begin, &numeral)
            cursor.number = numeral.value
        end_value(self, numeral.fingerprint, end)
    return 0


cdef int capture(Memory self) except -1 nogil:
    cdef Cursor* cursor = &self.cursor
    cdef Capture made = Capture(cursor.top.key, cursor.value, cursor.top.capture, self.spellings.size(), 0, 0)
    cdef const uint8_t* text = self.text.data()
    cdef bint is_number = text[cursor.value_begin] in b"-0123456789"
    cdef char[24] digits
    cdef int length
    self.spellings.insert(self.spellings.end(), text + cursor.value_begin, text + cursor.value_end)
    made.middle = self.spellings.size()
    if is_number and fabs(cursor.number) < 1e15 and cursor.number == floor(cursor.number):
        length = snprintf(digits, sizeof(digits), "%lld.0", <long long>cursor.number)
        self.spellings.insert(self.spellings.end(), <uint8_t*>digits, <uint8_t*>digits + length)
    made.end = self.spellings.size()
    cursor.top.capture = self.captures.size()
    self.captures.push_back(made)
    return 0


cdef int end_member(Memory self, bint last) except -1 nogil:
    cdef Cursor* cursor = &self.cursor
    cdef Level* top = &cursor.top
    if not top.has_value:
        return 0
    top.has_value = False
    top.contents = top.contents + mix(top.key, cursor.value) if top.is_object else mix(top.contents, cursor.value)
    if last and not top.within:
        return 0
    if cursor.digit_count and is_remembered(top):
        cursor.blurred |= fabs(cursor.number) < 1e-300
        learn_digits(self)
    if top.remembers and not last:
        cursor.largest = max(cursor.largest, cursor.values - top.values)
        if top.is_object:
            capture(self)
        else:
            learn(&self.facts, fact(ITEM, top.offset, cursor.value))
    return 0


cdef int punctuate(Memory self, uint8_t byte, int marks) except -1 nogil:
    cdef Cursor* cursor = &self.cursor
    cdef Level* top = &cursor.top
    cdef int offset = self.text.size()
    cdef uint64_t contents
    if byte == c"[" or byte == c"{":
        self.levels.push_back(top[0])
        top.within, top.remembers = is_remembered(top), marks & REMEMBER != 0
        top.is_object = top.wants_key = byte == c"{"
        top.parent, top.offset, top.values, top.capture = self.levels.size() - 1, offset, cursor.values, -1
        top.contents, top.has_value, top.outer_risk = 0, False, top.risk
        cursor.values += 1
    elif byte == c"]" or byte == c"}":
        end_member(self, True)
        contents, cursor.value_begin = fact(OBJECT if top.is_object else ARRAY, 0, top.contents), top.offset
        if top.parent >= 0:
            top[0] = self.levels[top.parent]
        end_value(self, contents, offset + 1)
    else:
        end_member(self, False)
        top.values, top.wants_key = cursor.values, top.is_object and byte == c","
        top.remembers = marks & REMEMBER != 0 if top.is_object else top.remembers
        top.risk = Risk(offset + 1, cursor.values) if marks & (WIDE | TIGHT) else top.outer_risk
    cursor.digit_count = 0
    return 0


cdef inline void read_digit(Memory self, uint8_t byte) noexcept nogil:
    cdef Cursor* cursor = &self.cursor
    if cursor.digit_count < LEADING_DIGITS and (cursor.digit_count or byte != c"0"):
        cursor.leaf = 10 * cursor.leaf + byte - c"0"
        cursor.digit_count += 1
        if cursor.top.risk.offset > cursor.fresh and not cursor.blurred and not self.given.cursor.blurred and not (
            is_known(self, fact(ALL_DIGITS, 0, stripped(cursor.leaf + 1)))  # A run of nines could round up to it.
        ):
            notice(self, fact(DIGITS, 0, stripped(cursor.leaf)))


@cython.final
cdef class Memory:
    def __cinit__(self, Memory given):
        self.given = given
        self.leave()
        if given is not None:
            self.cursor.endings, self.cursor.largest = given.cursor.endings, given.cursor.largest

    cdef int forbid_keys(self, int shape, keys) except -1:
        cdef vector[uint8_t] spelled
        cdef uint64_t leaf
        for key in keys:
            spelled.clear()
            spell(key, True, &spelled)
            leaf = hash_bytes(spelled.data() + 1, spelled.size() - 2)
            learn(&self.facts, fact(DECLARED_KEY, shape, leaf))
            learn(&self.facts, fact(SOME_KEY, 0, leaf))
            add_byte(&self.cursor.endings, spelled[spelled.size() - 2])
        return 0

    cdef int forbid_values(self, const uint8_t[::1] array) except -1:
        """Fill the next slot with the items of a JSON array."""
        cdef Py_ssize_t at
        self.slots.push_back(self.text.size())
        make_room(&self.facts, self.facts.log.size() + array.shape[0] // 8)
        with nogil:
            for at in range(array.shape[0] - 1):
                self.step(array[at], 0 if at else REMEMBER)
            self.step(c",", 0)
        self.leave()
        return 0

    cdef int copy(self, Memory other) except -1 nogil:
        self.cursor, self.text, self.levels, self.facts = other.cursor, other.text, other.levels, other.facts
        self.captures, self.spellings = other.captures, other.spellings
        return 0

    cdef void save(self, Cursor* cursor) noexcept nogil:
        cursor[0] = self.cursor
        cursor.text_size, cursor.level_count = self.text.size(), self.levels.size()
        cursor.fact_count, cursor.capture_count = self.facts.log.size(), self.captures.size()
        cursor.spelling_size = self.spellings.size()

    cdef void restore(self, const Cursor* cursor) noexcept nogil:
        self.cursor = cursor[0]
        self.text.erase(self.text.begin() + cursor.text_size, self.text.end())
        self.levels.erase(self.levels.begin() + cursor.level_count, self.levels.end())
        self.captures.erase(self.captures.begin() + cursor.capture_count, self.captures.end())
        self.spellings.erase(self.spellings.begin() + cursor.spelling_size, self.spellings.end())
        forget(&self.facts, cursor.fact_count)

    cdef void leave(self) noexcept nogil:
        """The text is not JSON here, so the next JSON text starts afresh."""
        self.cursor.top = Level(0, 0, -1, -1, 0, -1, Risk(-1, 0), Risk(-1, 0), False, False, False, False, False)
        self.cursor.phase, self.cursor.digit_count = BETWEEN, 0

    cdef int step(self, uint8_t byte, int marks) except -1 nogil:
        """Follow one byte. `marks` are those of all the terminals that read it."""
        cdef Cursor* cursor = &self.cursor
        if cursor.phase == IN_STRING and byte == c'"':
            end_string(self, marks)
        elif cursor.phase == IN_STRING or cursor.phase == IN_ESCAPE:
            cursor.phase = IN_ESCAPE if byte == c"\\" and cursor.phase == IN_STRING else IN_STRING
            cursor.leaf = hash_byte(cursor.leaf, byte)
            if is_milestone(self.text.size() - cursor.value_begin):
                notice(self, cursor.leaf)
        elif byte in b",:[]{}":
            end_scalar(self)
            punctuate(self, byte, marks)
        elif byte <= c" ":
            end_scalar(self)
        elif cursor.phase == BETWEEN or byte == c'"':
            cursor.value_begin, cursor.digit_count = self.text.size(), 0
            cursor.phase = IN_STRING if byte == c'"' else IN_LITERAL if byte > c"9" else IN_NUMBER
            cursor.leaf = AFTER_QUOTE if byte == c'"' else 0
        elif cursor.phase == IN_NUMBER and byte > c"9":
            cursor.phase = IN_EXPONENT
        if cursor.phase == IN_NUMBER and byte >= c"0":
            read_digit(self, byte)
        self.text.push_back(byte)
        return 0

    cdef int passes(self, const Check* check) except -1 nogil:
        """Whether the value that ends here meets the rule."""
        cdef const Capture* source
        end_scalar(self)
        if check.rule == UNIQUE_ITEMS:
            return not holds(&self.facts, fact(ITEM, self.cursor.top.offset, self.cursor.value))
        if check.rule == NOT_EQUAL:
            source = self.captured(check.source)
            return source != NULL and source.value != self.cursor.value
        return not holds(&self.given.facts, fact(ITEM, self.given.slots[check.slot], self.cursor.value))

    cdef bint is_key_taken(self, int shape) noexcept nogil:
        """Whether the key being read, if it ended here, would be a declared or a used one."""
        return self.cursor.phase == IN_STRING and (
            holds(&self.given.facts, fact(DECLARED_KEY, shape, self.cursor.leaf))
            or holds(&self.facts, fact(USED_KEY, self.cursor.top.offset, self.cursor.leaf))
        )

    cdef bint is_exposed(self) noexcept nogil:
        """Whether the string being read, if it ended here, would be a remembered one."""
        return self.cursor.phase == IN_STRING and is_known(self, fact(WHOLE_STRING, 0, self.cursor.leaf))

    cdef bint may_repeat(self, const uint8_t* data, size_t length) noexcept nogil:
        """Whether these next bytes may end a string that is remembered, or is some object's key."""
        cdef bint inside = self.cursor.phase == IN_STRING
        cdef uint64_t leaf = self.cursor.leaf
        cdef size_t i
        if self.cursor.phase == IN_ESCAPE or self.cursor.top.parent < 0:
            return True
        for i in range(length):
            if data[i] == c"\\" or data[i] in b"]}":  # Past a bracket, the text may no longer be JSON.
                return True
            if data[i] != c'"':
                leaf = hash_byte(leaf, data[i])
            elif inside and (is_known(self, fact(SOME_KEY, 0, leaf)) or is_known(self, fact(WHOLE_STRING, 0, leaf))):
                return True
            else:
                inside, leaf = not inside, AFTER_QUOTE
        return False

    cdef const Capture* captured(self, uint64_t key) noexcept nogil:
        cdef int at = self.cursor.top.capture
        while at >= 0 and self.captures[at].key != key:
            at = self.captures[at].previous
        return &self.captures[at] if at >= 0 else NULL

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.text.size() + sizeof(Level) * self.levels.size() + 32 * self.facts.log.size()
            + sizeof(Capture) * self.captures.size() + self.spellings.size()
        )
