"""`uniqueBy`: no two items of one array are equal in a property.

`UniqueBy` judges that property's value, from inside the item. Where its values could be used up, `ValueLeft` lets an
item begin only while one is left.
"""

cimport cython
from libc.stdint cimport uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.threads cimport Thread, begin_thread, is_whole
from oc_backend.core.network.network cimport DICTATED, Network, Terminal
from oc_backend.core.rules.facts cimport USED_VALUE, fact, holds, learn
from oc_backend.core.rules.memory cimport Level, Memory, add_spellings, find_fingerprint
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.rules.texts cimport find_next_bytes, step_text
from oc_backend.core.tokens.hashing cimport hash_string
from oc_backend.core.tokens.words cimport Span
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, drop_byte, has_byte, next_byte
from oc_backend.support.integers cimport mix

from oc_backend.core.rules.kinds.refers_to import RefersTo


cdef inline uint64_t used_fact(int array, uint64_t key, uint64_t value) noexcept nogil:
    """That an item of the array at this offset has the value under the key."""
    return fact(USED_VALUE, array, mix(key, value))


@cython.final
cdef class UniqueBy(Rule):
    reason = "uniqueBy: it could only lead to a value that an earlier item has"

    cdef uint64_t key  # its hash

    def __cinit__(self, check, Network network, Memory given, bound):
        self.key = hash_string(check.source)

    cdef uint64_t own_fact(self, Memory memory) noexcept nogil:
        return used_fact(memory.levels[memory.cursor.top.parent].offset, self.key, memory.cursor.value)

    cdef int allows_end(self, Memory memory) except -1 nogil:
        return not holds(&memory.facts, self.own_fact(memory))

    cdef int observe(self, Memory memory) except -1 nogil:
        if not holds(&memory.facts, self.own_fact(memory)):  # Several readings may have passed.
            learn(&memory.facts, self.own_fact(memory))
            memory.hand_up(self.key)
        return 0

    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil:
        return add_spellings(memory, memory.cursor.top.outer_capture, self.key, texts)


cdef struct Fork:
    # A place in the search for an unused text.
    Thread thread
    ByteSet untried


@cython.final
cdef class Supply:
    """The texts of one terminal, as values of a key."""

    cdef Network network
    cdef int terminal
    cdef uint64_t key
    cdef Rule dictator

    def __cinit__(self, Network network, str key, int terminal):
        self.network, self.terminal, self.key = network, terminal, hash_string(key)
        if network.terminals[terminal].kind == DICTATED:
            self.dictator = RefersTo(network.checks[network.terminals[terminal].own_check], network, None, None)

    cdef int find_unused(self, Memory memory, uint64_t* value) except -1 nogil:
        """Put into `value` the fingerprint of an unused one, other than the one that is there, and tell if it could.

        The search starts somewhere else each time, so that it seldom has to pass many used ones.
        """
        cdef const Terminal* terminal = &self.network.terminals[self.terminal]
        cdef vector[Thread] first
        cdef vector[Fork] path
        cdef vector[uint8_t] text
        cdef Fork fork
        cdef uint64_t found
        cdef int byte
        if terminal.kind == DICTATED:
            self.dictator.dictate(memory, 0, &first)
        elif terminal.state or terminal.words.count:
            first.push_back(begin_thread(terminal, 0))
        if not first.empty():
            fork.thread = first[0]
            find_next_bytes(self.network.tables.lexicon, self.dictator, memory, terminal, &fork.thread, &fork.untried)
            path.push_back(fork)
        while not path.empty():
            byte = pick(&path.back().untried, mix(memory.facts.log.size(), path.size()))
            if byte == NO_BYTE:
                path.pop_back()
                continue
            fork.thread = path.back().thread
            if not step_text(self.network.tables.lexicon, self.dictator, memory, terminal, &fork.thread, byte):
                continue
            text.resize(path.size() - 1)
            text.push_back(byte)
            if is_whole(terminal, &fork.thread):
                find_fingerprint(text.data(), text.size(), &found)
                if found != value[0] and not holds(&memory.facts, used_fact(memory.cursor.top.offset, self.key, found)):
                    value[0] = found
                    return True
            find_next_bytes(self.network.tables.lexicon, self.dictator, memory, terminal, &fork.thread, &fork.untried)
            path.push_back(fork)
        return False


cdef int pick(ByteSet* untried, uint64_t chance) noexcept nogil:
    """Take a byte out, or NO_BYTE. A string is closed as soon as it can be."""
    cdef int byte = c'"' if has_byte(untried, c'"') else next_byte(untried, chance % 128)
    if byte == NO_BYTE:
        byte = next_byte(untried, 0)
    if byte != NO_BYTE:
        drop_byte(untried, byte)
    return byte


@cython.final
cdef class ValueLeft(Rule):
    """It stands on the comma before an item and on the item's bracket, where the array is the innermost level."""

    reason = UniqueBy.reason

    cdef list owned
    cdef vector[void*] supplies  # the same, for use without the GIL
    cdef bint has_rivals  # other kinds of item have other values

    def __cinit__(self, check, Network network, Memory given, bound):
        self.owned = [Supply(network, key, terminal) for key, terminal in check.supplies]
        self.has_rivals = any([
            each.rule == check.rule and each.where == check.where and each.supplies != check.supplies
            for each in network.checks
        ])
        for supply in self.owned:
            self.supplies.push_back(<void*>supply)

    cdef int find_unused(self, Memory memory, uint64_t* value) except -1 nogil:
        cdef size_t i
        for i in range(self.supplies.size()):
            if (<Supply>self.supplies[i]).find_unused(memory, value):
                return True
        return False

    cdef int allows_end(self, Memory memory) except -1 nogil:
        cdef uint64_t value = 0
        return self.find_unused(memory, &value)

    cdef int observe(self, Memory memory) except -1 nogil:
        """While two values are left, the item after this one can come, and masks need not ask."""
        cdef uint64_t value = 0
        cdef Level* array = &memory.cursor.top
        if array.has_value:  # This is the comma, and the bracket will tell.
            return 0
        array.is_scarce = (
            self.has_rivals or memory.levels[array.parent].is_scarce
            or not (self.find_unused(memory, &value) and self.find_unused(memory, &value))
        )
        return 0
