"""The tables that all constraints share, each built on first use. They never move, and live as long as this generation.

Length bounds are cut down to what one token can notice, so that a long string meets the same few tables again. Finding
a table that exists never waits for a build.
"""

cimport cython
from cpython.pystate cimport PyThreadState

from oc_backend.core.lexer.building cimport INEXHAUSTIBLE_BITS, INEXHAUSTIBLE_CHARS, CopyKey
from oc_backend.core.lexer.lexemes cimport transitions_of
from oc_backend.core.lexer.outcomes cimport sort_by_outcome
from oc_backend.core.tokens.slices cimport Slice
from oc_backend.support.bytesets cimport fill_bytes
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport interner_bytes
from oc_backend.support.locks cimport (
    ACQUIRE, RELAXED, RELEASE, acquire, assert_held, atomic_load, atomic_store, is_held, load_size, recall, release_gil,
    remember, retake_gil, store_size,
)

import os
from weakref import WeakSet

cdef object all_tables = WeakSet()


cdef inline int bucket_for(int most) noexcept nogil:
    """The need up to which a measured table lists no token. A few sizes serve all bounds."""
    return 12 if most < 32 else 32 if most < 96 else 96


cdef PyThreadState* begin_building(Tables self, mutex* held) except? NULL nogil:
    """Trade the caller's lock and the GIL for the builder."""
    cdef PyThreadState* thread = release_gil()
    held.unlock()
    acquire(&self.building)
    return thread


cdef int end_building(Tables self, mutex* held, PyThreadState* thread) except -1 nogil:
    store_size(&self.own_bytes, self.builder.arena.nbytes + 2 * interner_bytes(&self.tables.keys), RELAXED)
    self.building.unlock()
    retake_gil(thread)
    return acquire(held)


cdef Table* stored(Tables self, TableKey key, const Table* measured, mutex* held) except NULL nogil:
    """The table with exactly this key. A new one is cut from `measured` if that is given, and else built."""
    cdef Table* table = <Table*>recall(&self.tables, &key, sizeof(key))
    cdef Table* spaced = NULL
    cdef PyThreadState* thread
    cdef TableKey spaced_key
    if table:
        return table
    if not measured and self.builder.shares_space(&key, &spaced_key):
        spaced = without_most(self, spaced_key, held)
    thread = begin_building(self, held)
    try:
        table = <Table*>recall(&self.tables, &key, sizeof(key))
        if not table:
            table = self.builder.shorten(measured, key.most) if measured else self.builder.build(&key, spaced)
            remember(&self.tables, &key, sizeof(key), table)
        return table
    finally:
        end_building(self, held, thread)


cdef Table* without_most(Tables self, TableKey key, mutex* held) except NULL nogil:
    cdef int beyond = self.tokens.height + 1  # more code points than any token has
    cdef TableKey long_key = key
    cdef Table* table
    if key.least > beyond and not key.sorts:
        long_key.least = beyond
        table = stored(self, long_key, NULL, held)
        if table.endless:
            return table
    if not key.least and not key.sorts:
        key.state = self.lexicon.clamp(key.state, beyond)
    return stored(self, key, NULL, held)


cdef Table* with_most(Tables self, TableKey key, mutex* held) except NULL nogil:
    """Find out from a measured table, which has no upper bound, whether any token notices this one."""
    cdef int beyond = self.tokens.height + 1
    cdef TableKey measuring = key
    cdef Table* measured
    cdef const Slice* slice_ = self.builder.slice_for(&key)
    if slice_ and slice_.longest == UNBOUNDED:
        if key.most < beyond + INEXHAUSTIBLE_CHARS:
            return stored(self, key, NULL, held)
        if transitions_of(self.lexicon, key.state).run.alone:
            key.most = UNBOUNDED
            return without_most(self, key, held)
    measuring.most, measuring.free_need, measuring.sorts = UNBOUNDED, bucket_for(key.most), False
    if key.least > beyond and not key.sorts:
        measuring.least = beyond
        measured = stored(self, measuring, NULL, held)
        if measured.endless and key.most >= measured.longest_need:
            return measured
        measuring.least = key.least
    if key.most < measuring.free_need:
        return stored(self, key, NULL, held)
    measured = stored(self, measuring, NULL, held)
    if key.sorts:  # A tighter bound only calls more tokens exhaustible, which is safe.
        key.most = min(key.most, measured.longest_need + INEXHAUSTIBLE_BITS)
    elif key.most >= measured.longest_need:
        return measured
    elif key.most >= max(measured.free_need, measured.exit_need):
        measuring.most = key.most
        return stored(self, measuring, measured, held)
    return stored(self, key, NULL, held)


@cython.final
cdef class Tables:
    """One generation of everything that constraints share. `tokens` is None where no vocabulary is needed."""

    def __cinit__(self, Tokens tokens, limits):
        cdef ByteSet anything
        self.tokens = tokens
        self.lexicon = Lexicon(limits)
        self.builder = TableBuilder(self.lexicon, tokens)
        self.follows = {}
        fill_bytes(&anything, True)
        self.any_follow = self.share_follow(&anything)
        all_tables.add(self)

    cdef Table* get(self, TableKey key, mutex* held) except NULL nogil:
        """A table that gives the mask for this key. The caller's lock, and the GIL, are let go during a build."""
        cdef bint usual = (
            key.node == self.tokens.root and key.follow == self.any_follow and not key.least and key.most == UNBOUNDED
            and not key.stays_open and not key.sorts and not key.longest
        )
        cdef Table* table = <Table*>atomic_load(&key.state.usual_table, ACQUIRE) if usual else NULL
        if table:
            return table
        assert_held(held)
        table = without_most(self, key, held) if key.most == UNBOUNDED else with_most(self, key, held)
        if usual:
            atomic_store(&key.state.usual_table, table, RELEASE)
        return table

    cdef const Outcomes* outcomes(self, OutcomesKey key, mutex* held) except NULL nogil:
        """The tokens below a node, by where they leave a pattern. It lets go as `get` does."""
        cdef Outcomes* found = <Outcomes*>recall(&self.known_outcomes, &key, sizeof(key))
        cdef PyThreadState* thread
        if found:
            return found
        thread = begin_building(self, held)
        try:
            found = <Outcomes*>recall(&self.known_outcomes, &key, sizeof(key))
            if not found:
                found = sort_by_outcome(self.builder, &key)
                remember(&self.known_outcomes, &key, sizeof(key), found)
            return found
        finally:
            end_building(self, held, thread)

    cdef Node* without(self, const Node* node, const ByteSet* barred, mutex* held) except NULL nogil:
        """The one copy of a node that lacks the children with these bytes. It lets go as `get` does."""
        cdef CopyKey key = CopyKey(node, barred[0])
        cdef Node* copy = <Node*>recall(&self.builder.copies, &key, sizeof(key))
        cdef PyThreadState* thread
        if copy:
            return copy
        thread = begin_building(self, held)
        try:
            return self.builder.without(node, barred)
        finally:
            end_building(self, held, thread)

    cdef const ByteSet* share_follow(self, const ByteSet* follow) except NULL:
        """The one copy of a set, for a key. With fewer bytes a table costs less to build, and is shared less."""
        cdef bytes copy = (<const char*>follow)[:sizeof(ByteSet)]
        copy = self.follows.setdefault(copy, copy)
        return <const ByteSet*><const char*>copy

    cdef size_t size(self) noexcept nogil:
        return (
            load_size(&self.own_bytes, RELAXED) + load_size(&self.program_bytes, RELAXED)
            + load_size(&self.lexicon.nbytes, RELAXED) + load_size(&self.builder.slices.nbytes, RELAXED)
        )

    @property
    def nbytes(self):
        """What the generation has grown to, with what its constraints have built on first use."""
        return self.size()


cdef bint is_in_use(Tables self) noexcept:
    cdef size_t lock
    for lock in self.program_locks:
        if is_held(<mutex*>lock):
            return True
    return (
        is_held(&self.building) or is_held(&self.tables.lock) or is_held(&self.lexicon.lock)
        or is_held(&self.builder.copies.lock) or is_held(&self.builder.slices.cutting)
        or is_held(&self.builder.slices.slices.lock) or is_held(&self.known_outcomes.lock)
    )


def _abandon_tables_in_use():
    """A fork leaves the child without the threads that hold locks, and with their work half done.

    Such a generation counts as far over any budget, so constraints and guides leave it before they touch it again.
    """
    cdef Tables tables
    for tables in all_tables:
        if is_in_use(tables):
            tables.abandoned, tables.own_bytes = True, <size_t>1 << 63


os.register_at_fork(after_in_child=_abandon_tables_in_use)
