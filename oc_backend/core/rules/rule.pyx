"""What every stateful rule is to the reader.

A rule is made once for each `Check` of a program, and is shared by all its guides, which call it under
`Program.lock`. All that it learns of an output it keeps in that output's `Memory`, which only grows. So no rule has an
undo of its own: restoring the memory undoes them all.

A terminal can carry a rule in three ways:

- In its `checks`. The rule judges the value that has just ended, as the terminal (a comma or a bracket) starts.
- As the `own_check` of a pattern. The rule judges each byte, and a string's whole at the closing quote.
- As the `own_check` of a DICTATED terminal. The rule supplies the text, and keeps its place in the thread.

A terminal that the front end gives a `judge` of the last two sorts is *governed*: its rule allows only bytes after
which the value can be finished, and lists its tokens for each mask.

To add a rule: write its class in a file of its own under `kinds`, list it in `registry`, and have the front end put a
`Check` of that name on a terminal. If it forbids values, the terminal before the value needs the role
BEFORE_INEXHAUSTIBLE or BEFORE_EXHAUSTIBLE. That makes the reader look ahead while the value could equal a remembered
one, and so keeps the rule free of dead ends. The front end also sets `Grammar.needs_memory`, and gives REMEMBERS to the
bracket or colon whose values the rule compares. A new kind of fact goes in `facts.pxd`.
"""


cdef class Rule:
    """Subclasses take `(check, network, given, bound)`, and may add to `given` what they forbid from the start.

    Each has a `reason`, which tells a user why it refused.
    """

    cdef int allows_byte(self, Memory memory, Thread* thread, uint8_t byte) except -1 nogil:
        """Judge a prefix: the text so far and this byte. A rule that dictates moves the thread on."""
        return True

    cdef int allows_end(self, Memory memory) except -1 nogil:
        """Judge the end: the value that has just ended, or the open string if it closed here."""
        return True

    cdef int observe(self, Memory memory) except -1 nogil:
        """Take note of the value whose end was allowed. Every reading has judged it by now."""
        return 0

    cdef int add_forbidden(self, Memory memory, vector[Span]* texts) except -1 nogil:
        """Add each plain spelling of each value that `allows_end` would refuse, and tell whether it could."""
        return True

    cdef int dictate(self, Memory memory, int start, vector[Thread]* threads) except -1 nogil:
        """Add a thread for each text that the terminal may have. One is whole when its `low` reaches its `high`."""
        raise NotImplementedError()

    cdef int add_next_bytes(self, Memory memory, const Thread* thread, ByteSet* found) except -1 nogil:
        """Add the bytes on which a dictated thread can go on."""
        raise NotImplementedError()

    cdef const Listing* list_tokens(
        self, Memory memory, const Terminal* terminal, const Thread* thread, bint has_begun, const Node* node,
        Listing* found,
    ) except NULL nogil:
        """The tokens below a node that a governed thread can read: `found`, which was empty, or one that is kept."""
        refuse()
        return NULL


cdef int refuse() except -1 with gil:
    raise NotImplementedError()
