"""Drafts for a whole batch, and for outputs that no constraint covers."""

cimport cython
from libcpp.vector cimport vector

from oc_backend.core.api.guide cimport Guide
from oc_backend.core.drafting.drafter cimport Drafter
from oc_backend.core.tokens.trie cimport Tokens


def draft_guides(guides, count):
    """Each guide's `draft(count)`, as `fill_bitmasks` takes them. A guide that is None has no tokens."""
    return [[] if guide is None else (<Guide?>guide).draft(count) for guide in guides]


@cython.final
cdef class Lookup:
    """Drafts free text, by going on as it did where it last ended alike. The prompt is part of the text."""

    cdef Drafter drafter
    cdef vector[int] tokens

    def __cinit__(self, Tokens tokens not None):
        self.drafter = Drafter(tokens, ())

    def __len__(self):
        return self.tokens.size()

    def extend(self, tokens):
        for token in tokens:
            self.tokens.push_back(token)

    def draft(self, size_t count):
        return self.drafter.look_up(&self.tokens, count)
