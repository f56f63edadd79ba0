"""Side memory's scanner: follows the JSON text, and fingerprints the values that rules compare.

It is a function of the text and of the roles on the terminals that read it, so one memory serves every reading, and
each reading asks only its own rules. Values are compared by 64-bit fingerprint.

It also knows when a rule cannot bite. A value that holds a string or number unlike any remembered one, or more values
than any, differs from them all. Until then it is at risk, and the reader looks ahead.
"""

cimport cython
from libc.math cimport fabs, floor
from libc.stdio cimport snprintf
from libc.string cimport memchr, memset

from oc_backend.core.network.network cimport BEFORE_RULED
from oc_backend.core.rules.facts cimport ALL_DIGITS, ARRAY, LEADING, LITERAL, OBJECT, WHOLE_STRING, forget, holds
from oc_backend.core.rules.numerals cimport LEADING_DIGITS, Numeral, read_numeral
from oc_backend.core.rules.pools cimport Branch, keep_branches
from oc_backend.core.tokens.hashing cimport EMPTY_HASH, hash_byte, hash_bytes
from oc_backend.grammar.terminals cimport EXHAUSTIBLE_KEY, REMEMBERS
from oc_backend.support.integers cimport mix

cdef double TINY = 1e-300  # Below this a double has fewer digits than `LEADING_DIGITS`.
cdef double MOST_WHOLE = 1e15  # Below this a whole double has one spelling in plain digits.


cdef inline bint is_known(Memory self, uint64_t sought) noexcept nogil:
    return holds(&self.facts, sought) or holds(&self.given.facts, sought)


cdef inline void notice(Memory self, uint64_t sought) noexcept nogil:
    """The string or number being read has this fact. If no remembered one has, it is fresh."""
    if self.cursor.top.risk.offset > self.cursor.fresh and not is_known(self, sought):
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


cdef int end_string(Memory self, int roles) except -1 nogil:
    cdef Cursor* cursor = &self.cursor
    cdef Level* top = &cursor.top
    cdef uint64_t whole = fact(WHOLE_STRING, 0, cursor.leaf), prefix = EMPTY_HASH
    cdef size_t at, end = self.text.size()
    notice(self, whole)
    if is_remembered(top) or roles & EXHAUSTIBLE_KEY:
        for at in range(cursor.value_begin + 1, end):
            prefix = hash_byte(prefix, self.text[at])
            if is_milestone(at - cursor.value_begin):
                learn(&self.facts, prefix)
        learn(&self.facts, whole)
        add_byte(&cursor.endings, self.text.back())
    if top.wants_key:
        top.key, top.wants_key, top.risk, cursor.phase = cursor.leaf, False, top.outer_risk, BETWEEN
    else:
        end_value(self, whole, end + 1)
    return 0


cdef inline uint64_t stripped(uint64_t digits) noexcept nogil:
    """Without the zeros at the end."""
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
        while digits and not holds(&self.facts, fact(LEADING, 0, digits)):
            learn(&self.facts, fact(LEADING, 0, digits))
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


cdef int find_fingerprint(const uint8_t* text, int length, uint64_t* found) except -1 nogil:
    """That of a whole scalar, as the scanner would find it."""
    cdef Numeral numeral
    if text[0] == c'"':
        found[0] = fact(WHOLE_STRING, 0, hash_bytes(text + 1, length - 2))
    elif text[0] > c"9":
        found[0] = fact(LITERAL, 0, text[0])
    else:
        read_numeral(text, length, &numeral)
        found[0] = numeral.fingerprint
    return 0


cdef int capture(Memory self, uint64_t key, int* newest) except -1 nogil:
    """Add the value that has ended to a level's captures."""
    cdef Capture made
    self.spell_value(&made)
    made.key, made.previous = key, newest[0]
    newest[0] = self.captures.size()
    self.captures.push_back(made)
    return 0


cdef int add_spellings(Memory memory, int newest, uint64_t key, vector[Span]* texts) except -1 nogil:
    """Add the texts of a level's captures under a key, and tell whether each one's plain spelling is among them."""
    cdef const Capture* each
    cdef const uint8_t* text
    while newest >= 0:
        each = &memory.captures[newest]
        text, newest = memory.spellings.data() + each.begin, each.previous
        if each.key != key:
            continue
        if each.digits_end > each.written_end:
            texts.push_back(Span(memory.spellings.data() + each.written_end, each.digits_end - each.written_end, 0))
        elif starts_number(text[0]) and not is_plain_integer(text, each.written_end - each.begin):
            return False
        else:
            texts.push_back(Span(text, each.written_end - each.begin, 0))
    return True


cdef inline bint starts_number(uint8_t byte) noexcept nogil:
    return byte == c"-" or c"0" <= byte <= c"9"


cdef inline bint is_plain_integer(const uint8_t* text, int length) noexcept nogil:
    return not (memchr(text, c".", length) or memchr(text, c"e", length) or memchr(text, c"E", length))


cdef int end_member(Memory self, bint last) except -1 nogil:
    """Add the value that has ended to its array or object. Nothing there is compared with the `last` one."""
    cdef Cursor* cursor = &self.cursor
    cdef Level* top = &cursor.top
    if not top.has_value:
        return 0
    top.has_value = False
    if top.is_object:  # A sum does not depend on the order of the keys.
        top.contents += mix(top.key, cursor.value)
    else:
        top.contents = mix(top.contents, cursor.value)
    if cursor.digit_count and is_remembered(top):
        cursor.blurred |= fabs(cursor.number) < TINY
        learn_digits(self)
    if not top.remembers:
        return 0
    cursor.largest = max(cursor.largest, cursor.values - top.values)
    if not last and self.given is not None and (top.is_object or self.text[cursor.value_begin] not in b"[{"):
        capture(self, top.key if top.is_object else ITEM_KEY, &top.capture)
    return 0


cdef int open_bracket(Memory self, bint is_object, int roles) except -1 nogil:
    cdef Cursor* cursor = &self.cursor
    cdef Level outer = cursor.top
    self.levels.push_back(outer)
    cursor.top = Level(
        contents=0, key=outer.key, parent=self.levels.size() - 1, offset=self.text.size(), values=cursor.values,
        capture=-1, outer_capture=outer.capture, risk=outer.risk, outer_risk=outer.risk, is_object=is_object,
        wants_key=is_object, has_value=False, remembers=roles & REMEMBERS != 0, within=is_remembered(&outer),
        is_scarce=outer.is_scarce,
    )
    cursor.values += 1
    if roles & BEFORE_RULED:
        cursor.top.risk = Risk(self.text.size() + 1, cursor.values)
    return 0


cdef int close_bracket(Memory self) except -1 nogil:
    cdef Level* top = &self.cursor.top
    cdef int outer_capture = top.outer_capture
    cdef uint64_t fingerprint
    end_member(self, True)
    fingerprint = fact(OBJECT if top.is_object else ARRAY, 0, top.contents)
    self.cursor.value_begin = top.offset
    if top.parent >= 0:
        top[0] = self.levels[top.parent]
        top.capture = outer_capture
    end_value(self, fingerprint, self.text.size() + 1)
    return 0


cdef int separate(Memory self, uint8_t byte, int roles) except -1 nogil:
    """Read a comma or a colon. Its roles speak of what comes next."""
    cdef Level* top = &self.cursor.top
    end_member(self, False)
    top.values = self.cursor.values
    if top.is_object:
        top.wants_key, top.remembers = byte == c",", roles & REMEMBERS != 0
    top.risk = Risk(self.text.size() + 1, top.values) if roles & BEFORE_RULED else top.outer_risk
    return 0


cdef int punctuate(Memory self, uint8_t byte, int roles) except -1 nogil:
    end_scalar(self)
    if byte == c"[" or byte == c"{":
        open_bracket(self, byte == c"{", roles)
    elif byte == c"]" or byte == c"}":
        close_bracket(self)
    else:
        separate(self, byte, roles)
    self.cursor.digit_count = 0
    return 0


cdef inline void begin_scalar(Memory self, uint8_t byte) noexcept nogil:
    cdef Cursor* cursor = &self.cursor
    cursor.value_begin, cursor.digit_count = self.text.size(), 0
    if byte == c'"':
        cursor.phase, cursor.leaf = IN_STRING, EMPTY_HASH
    else:
        cursor.phase, cursor.leaf = IN_LITERAL if byte > c"9" else IN_NUMBER, 0


cdef inline void read_digit(Memory self, uint8_t byte) noexcept nogil:
    cdef Cursor* cursor = &self.cursor
    if cursor.digit_count == LEADING_DIGITS or (byte == c"0" and not cursor.digit_count):
        return
    cursor.leaf = 10 * cursor.leaf + byte - c"0"
    cursor.digit_count += 1
    if cursor.top.risk.offset <= cursor.fresh or cursor.blurred or self.given.cursor.blurred:
        return
    if not is_known(self, fact(ALL_DIGITS, 0, stripped(cursor.leaf + 1))):  # A run of nines could round up to that.
        notice(self, fact(LEADING, 0, stripped(cursor.leaf)))


@cython.final
@cython.no_gc
cdef class Memory:
    def __cinit__(self, Memory given):
        self.given = given
        self.leave()
        if given is not None:
            self.cursor.endings, self.cursor.largest = given.cursor.endings, given.cursor.largest

    cdef int copy(self, Memory other) except -1 nogil:
        self.cursor, self.text, self.levels, self.facts = other.cursor, other.text, other.levels, other.facts
        self.captures, self.spellings = other.captures, other.spellings
        self.pools.branches, self.pools.made = other.pools.branches, other.pools.made
        return 0

    cdef void save(self, Cursor* cursor) noexcept nogil:
        cursor[0] = self.cursor
        cursor.text_size, cursor.level_count = self.text.size(), self.levels.size()
        cursor.fact_count, cursor.capture_count = self.facts.log.size(), self.captures.size()
        cursor.spelling_size, cursor.branch_count = self.spellings.size(), self.pools.branches.size()

    cdef void restore(self, const Cursor* cursor) noexcept nogil:
        self.cursor = cursor[0]
        self.text.erase(self.text.begin() + cursor.text_size, self.text.end())
        self.levels.erase(self.levels.begin() + cursor.level_count, self.levels.end())
        self.captures.erase(self.captures.begin() + cursor.capture_count, self.captures.end())
        self.spellings.erase(self.spellings.begin() + cursor.spelling_size, self.spellings.end())
        forget(&self.facts, cursor.fact_count)
        keep_branches(&self.pools, cursor.branch_count)

    cdef void leave(self) noexcept nogil:
        """The text is not JSON here, so the next JSON text starts afresh."""
        cdef Level* top = &self.cursor.top
        memset(top, 0, sizeof(Level))
        top.parent = top.offset = top.capture = top.outer_capture = top.risk.offset = top.outer_risk.offset = -1
        self.cursor.phase, self.cursor.digit_count = BETWEEN, 0

    cdef int step(self, uint8_t byte, int roles) except -1 nogil:
        """Follow one byte. `roles` are those of all the terminals that read it."""
        cdef Cursor* cursor = &self.cursor
        if cursor.phase == IN_STRING and byte == c'"':
            end_string(self, roles)
        elif is_in_string(cursor):
            cursor.phase = IN_ESCAPE if byte == c"\\" and cursor.phase == IN_STRING else IN_STRING
            cursor.leaf = hash_byte(cursor.leaf, byte)
            if is_milestone(self.text.size() - cursor.value_begin):
                notice(self, cursor.leaf)
        elif byte in b",:[]{}":
            punctuate(self, byte, roles)
        elif byte <= c" ":
            end_scalar(self)
        elif cursor.phase == BETWEEN or byte == c'"':
            begin_scalar(self, byte)
        elif cursor.phase == IN_NUMBER and byte > c"9":
            cursor.phase = IN_EXPONENT
        if cursor.phase == IN_NUMBER and byte >= c"0":
            read_digit(self, byte)
        self.text.push_back(byte)
        return 0

    cdef int end_scalar(self) except -1 nogil:
        """Make `cursor.value` the value before the next byte, which is punctuation or whitespace."""
        return end_scalar(self)

    cdef bint is_repeat(self) noexcept nogil:
        """Whether the string being read, if it ended here, would be a remembered one."""
        return self.cursor.phase == IN_STRING and is_known(self, fact(WHOLE_STRING, 0, self.cursor.leaf))

    cdef bint may_repeat(self, const uint8_t* data, size_t length) noexcept nogil:
        """Whether these next bytes may end a string that is remembered, or watched."""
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
            elif inside and (
                is_known(self, fact(WATCHED_STRING, 0, leaf)) or is_known(self, fact(WHOLE_STRING, 0, leaf))
            ):
                return True
            else:
                inside, leaf = not inside, EMPTY_HASH
        return False

    cdef bint turns_fresh(self, const uint8_t* data, size_t length) noexcept nogil:
        """Whether these next bytes, which stay within the string being read, show it to be like no remembered one."""
        cdef size_t written = self.text.size() - self.cursor.value_begin, i
        cdef uint64_t leaf = self.cursor.leaf
        for i in range(length):
            leaf = hash_byte(leaf, data[i])
            if is_milestone(written + i) and not is_known(self, leaf):
                return True
        return False

    cdef int spell_value(self, Capture* made) except -1 nogil:
        """Add to `spellings` those of the value that has just ended, which is remembered if it is a number."""
        cdef Cursor* cursor = &self.cursor
        cdef const uint8_t* text = self.text.data() + cursor.value_begin
        cdef int length = cursor.value_end - cursor.value_begin
        cdef char[24] digits
        made.value, made.begin, cursor.longest = cursor.value, self.spellings.size(), max(cursor.longest, length)
        self.spellings.insert(self.spellings.end(), text, text + length)
        made.written_end = made.digits_end = self.spellings.size()
        if starts_number(text[0]) and fabs(cursor.number) < MOST_WHOLE and cursor.number == floor(cursor.number):
            if not is_plain_integer(text, length) or text[0] == c"-":
                length = snprintf(digits, sizeof(digits), "%lld", <long long>cursor.number)
                text = <const uint8_t*>digits
            self.spellings.insert(self.spellings.end(), text, text + length)
            made.digits_end = self.spellings.size()
            self.spellings.push_back(c".")
            self.spellings.push_back(c"0")
        made.end = self.spellings.size()
        return 0

    cdef int hand_up(self, uint64_t key) except -1 nogil:
        """Capture the value that has just ended in the level around this one."""
        return capture(self, key, &self.cursor.top.outer_capture)

    cdef const Capture* captured(self, uint64_t key) noexcept nogil:
        """The remembered member of the current object whose key has this hash, or NULL."""
        cdef int at = self.cursor.top.capture
        while at >= 0 and self.captures[at].key != key:
            at = self.captures[at].previous
        return &self.captures[at] if at >= 0 else NULL

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.text.size() + sizeof(Level) * self.levels.size() + 32 * self.facts.log.size()
            + sizeof(Capture) * self.captures.size() + self.spellings.size()
            + sizeof(Branch) * self.pools.branches.size()
        )
