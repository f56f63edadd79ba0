"""Slices of the vocabulary: the tokens made of some byte classes alone.

Where a pattern takes any run of those classes, its table is the slice's row, a walk of the few tokens that start in
those classes and leave them, and a walk of the other first bytes that it takes. Half of the tokens start
with a space, so a run that comes after one has a slice too.
"""

cimport cython
from libc.string cimport memset

from oc_backend.core.tokens.parts cimport clear_bit, set_bit
from oc_backend.core.tokens.trie cimport BROKEN, Entry, labels_of
from oc_backend.support.storage cimport allocate, find, intern

cdef enum:
    LEAST_SHARE = 4  # At most one token in so many may be mixed.


cdef int cut_below(Slices self, Slice* made, const Node* child, int place, vector[Entry]* mixed) except -1 nogil:
    cdef const uint64_t* classes = self.tokens.classes.data() + (child.entries - self.tokens.root.entries)
    cdef uint64_t fatal = BROKEN | byte_class(0) | byte_class(c"\n") | byte_class(c"\r") | byte_class(c"\t")
    cdef uint64_t quote = byte_class(c'"'), outside = ~made.classes
    cdef uint64_t leaving = outside & ~self.wide_classes if place & NARROW else outside
    cdef int at
    for at in range(child.total):
        if not classes[at] & outside:
            set_bit(made.row, child.entries[at].token)
        elif classes[at] & leaving and (not place & QUOTED or not classes[at] & fatal or classes[at] & quote):
            mixed.push_back(child.entries[at])
    return 0


cdef Slice* cut(Slices self, const Node* node, uint64_t classes, int place) except NULL nogil:
    cdef Slice* made = <Slice*>allocate(&self.arena, sizeof(Slice))
    cdef vector[Entry] mixed
    cdef int i
    made.classes = classes
    made.row = <uint32_t*>allocate(&self.arena, self.tokens.words * sizeof(uint32_t))
    for i in range(node.count):
        if is_covered(made, labels_of(node)[i]):
            cut_below(self, made, node.children + i, place, &mixed)
    if mixed.size() * LEAST_SHARE <= <size_t>node.total + 4096:
        made.mixed = self.tokens.build(&self.arena, &mixed)
    return made


@cython.final
cdef class Slices:
    def __cinit__(self, Tokens tokens):
        self.tokens = tokens
        for byte in range(0xC2, 0xF5):
            self.wide_classes |= byte_class(byte)

    cdef Slice* get(self, const Node* node, uint64_t classes, int place) except? NULL nogil:
        """The slice for a run from the trie's root, or from one of its children. NULL if there is no use in it."""
        cdef uint64_t[3] key = [classes, <uint64_t>node, place]
        cdef int number
        if not classes & byte_class(c"z"):
            return NULL
        number = find(&self.keys, <int*>key, 6)
        if number < 0:
            self.slices.push_back(cut(self, node, classes, place))
            number = intern(&self.keys, <int*>key, 6)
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
            for token in range(self.tokens.size if most < self.tokens.height else 0):
                if self.tokens.chars[token] > most:
                    clear_bit(row, token)
        return self.rows[most]
