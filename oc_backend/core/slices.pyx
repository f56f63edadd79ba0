"""Slices of the vocabulary: the tokens made of some byte classes alone.

Where a pattern takes any run of those classes, its table is the slice's row, a walk of the few tokens that start in
those classes and leave them, and a walk of the other first bytes that it takes.
"""

cimport cython
from libc.string cimport memset

from oc_backend.core.parts cimport clear_bit, set_bit
from oc_backend.core.trie cimport BROKEN, Entry, labels_of
from oc_backend.grammar.storage cimport allocate, find, intern

cdef enum:
    LEAST_SHARE = 4  # At most one token in so many may be mixed.


cdef Slice* cut(Slices self, uint64_t classes, bint quoted) except NULL nogil:
    cdef Slice* made = <Slice*>allocate(&self.arena, sizeof(Slice))
    cdef const Node* root = self.tokens.root
    cdef const Node* child
    cdef vector[Entry] mixed
    cdef uint64_t own, fatal = BROKEN | byte_class(0) | byte_class(c"\n") | byte_class(c"\r") | byte_class(c"\t")
    cdef uint64_t quote = byte_class(c'"')
    cdef int i, at
    made.classes = classes
    made.row = <uint32_t*>allocate(&self.arena, self.tokens.words * sizeof(uint32_t))
    for i in range(root.count):
        child = root.children + i
        for at in range(child.total if is_covered(made, labels_of(root)[i]) else 0):
            own = self.tokens.classes[child.entries - root.entries + at]
            if not own & ~classes:
                set_bit(made.row, child.entries[at].token)
            elif not quoted or not own & fatal or own & quote:  # No JSON string holds the others.
                mixed.push_back(child.entries[at])
    if mixed.size() * LEAST_SHARE <= <size_t>self.tokens.size + 4096:
        made.mixed = self.tokens.build(&self.arena, &mixed)
    return made


@cython.final
cdef class Slices:
    def __cinit__(self, Tokens tokens):
        self.tokens = tokens

    cdef Slice* get(self, uint64_t classes, bint quoted) except? NULL nogil:
        """The slice for a run inside a JSON string, or outside one. NULL if there is no use in it."""
        cdef uint64_t key = classes | quoted  # No run has the class BROKEN, which is bit 0.
        cdef int number
        if not classes & byte_class(c"z"):
            return NULL
        number = find(&self.keys, <int*>&key, 2)
        if number < 0:
            self.slices.push_back(cut(self, classes, quoted))
            number = intern(&self.keys, <int*>&key, 2)
        return self.slices[number] if self.slices[number].mixed else NULL

    cdef const uint32_t* shorter(self, int most) except NULL nogil:
        """The row of the tokens that start at most so many code points."""
        cdef uint32_t* row
        cdef int token
        most = min(max(most, 0), self.tokens.height)
        self.rows.resize(self.tokens.height + 1)
        if not self.rows[most]:
            row = self.rows[most] = <uint32_t*>allocate(&self.arena, self.tokens.words * sizeof(uint32_t))
            memset(row, 255, self.tokens.words * sizeof(uint32_t))
            for token in range(self.tokens.size):
                if self.tokens.chars[token] > most:
                    clear_bit(row, token)
        return self.rows[most]
