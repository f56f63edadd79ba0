"""Slices of the vocabulary: the tokens made of some byte classes alone.

Where a pattern takes any run of those classes, its table is the slice's row, a walk of the few tokens that start in
those classes and leave them, and a walk of the other first bytes that it takes. Half of the tokens start
with a space, so a run that comes after one has a slice too.
"""

cimport cython
from libc.string cimport memset

from oc_backend.core.tokens.parts cimport clear_bit, set_bit
from oc_backend.core.tokens.trie cimport BROKEN, Entry, is_within, labels_of
from oc_backend.core.tokens.utf8 cimport FIRST_LEAD, LAST_LEAD
from oc_backend.support.arena cimport allocate
from oc_backend.support.locks cimport RELAXED, acquire, recall, remember, store_size

cdef enum:
    # A slice is of use if at most one token in LEAST_SHARE is mixed, give or take SMALL_VOCABULARY.
    LEAST_SHARE = 4
    SMALL_VOCABULARY = 4096

cdef uint64_t QUOTE = byte_class(c'"')
cdef uint64_t NEVER_QUOTED = BROKEN | byte_class(0) | byte_class(c"\n") | byte_class(c"\r") | byte_class(c"\t")


cdef int cut_below(
    Slices self, const SliceKey* key, const Node* child, uint32_t* row, vector[Entry]* mixed
) except -1 nogil:
    """Sort the tokens under one first byte. A mixed one is dropped if it could not be allowed where the run stands."""
    cdef const uint64_t* classes = self.tokens.classes.data() + (child.entries - self.tokens.root.entries)
    cdef uint64_t leaving = ~(key.classes | self.wide_classes) if key.only_ascii else ~key.classes
    cdef int at
    for at in range(child.total):
        if is_within(classes[at], key.classes):
            if self.tokens.chars[child.entries[at].token] <= key.longest:
                set_bit(row, child.entries[at].token)
            else:
                mixed.push_back(child.entries[at])
        elif classes[at] & leaving:
            if not key.quoted or classes[at] & QUOTE or not classes[at] & NEVER_QUOTED:
                mixed.push_back(child.entries[at])
    return 0


cdef Slice* cut(Slices self, const SliceKey* key) except NULL nogil:
    cdef Slice* made = <Slice*>allocate(&self.arena, sizeof(Slice))
    cdef vector[Entry] mixed
    cdef int i
    made.classes, made.longest = key.classes, key.longest
    made.row = <uint32_t*>allocate(&self.arena, self.tokens.words * sizeof(uint32_t))
    for i in range(key.node.count):
        if is_covered(made, labels_of(key.node)[i]):
            cut_below(self, key, key.node.children + i, made.row, &mixed)
    if mixed.size() * LEAST_SHARE <= <size_t>key.node.total + SMALL_VOCABULARY:
        made.mixed = self.tokens.build(&self.arena, &mixed)
    return made


cdef void end_cutting(Slices self) noexcept nogil:
    store_size(&self.nbytes, self.arena.nbytes, RELAXED)
    self.cutting.unlock()


@cython.final
cdef class Slices:
    def __cinit__(self, Tokens tokens):
        self.tokens = tokens
        for byte in range(FIRST_LEAD, LAST_LEAD + 1):
            self.wide_classes |= byte_class(byte)

    cdef Slice* get(self, SliceKey key) except? NULL nogil:
        """The slice for a run, or NULL if there is no use in it: most tokens are words, so it must take letters."""
        cdef Slice* found
        if not key.classes & byte_class(c"z"):
            return NULL
        found = <Slice*>recall(&self.slices, &key, sizeof(key))
        if not found:
            acquire(&self.cutting)
            try:
                found = <Slice*>recall(&self.slices, &key, sizeof(key))
                if not found:
                    found = cut(self, &key)
                    remember(&self.slices, &key, sizeof(key), found)
            finally:
                end_cutting(self)
        return found if found.mixed else NULL

    cdef const uint32_t* shorter(self, int most) except NULL nogil:
        """The row of the tokens that start at most so many code points."""
        cdef uint32_t* row
        cdef int token
        most = min(max(most, 0), self.tokens.height)
        acquire(&self.cutting)
        try:
            self.rows.resize(self.tokens.height + 1)
            if not self.rows[most]:
                row = self.rows[most] = <uint32_t*>allocate(&self.arena, self.tokens.words * sizeof(uint32_t))
                memset(row, 255, self.tokens.words * sizeof(uint32_t))
                for token in range(self.tokens.size if most < self.tokens.height else 0):
                    if self.tokens.chars[token] > most:
                        clear_bit(row, token)
            return self.rows[most]
        finally:
            end_cutting(self)
