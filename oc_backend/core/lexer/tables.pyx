"""The tables that all constraints share, each built on first use. They never move, and live as long as this generation.

Length bounds are cut down to what one token can notice, so that a long string meets the same few tables again. Finding
a table that exists never waits for a build.
"""

cimport cython
from cpython.pystate cimport PyThreadState
from libc.stdint cimport uint64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from oc_backend.core.lexer.bill cimport add_to_bill
from oc_backend.core.lexer.building cimport CopyKey
from oc_backend.core.lexer.effort cimport INEXHAUSTIBLE_BITS
from oc_backend.core.lexer.outcomes cimport sort_by_outcome
from oc_backend.core.tokens.parts cimport has_bit
from oc_backend.core.tokens.trie cimport Entry
from oc_backend.support.bytesets cimport fill_bytes
from oc_backend.support.integers cimport UNBOUNDED, mix
from oc_backend.support.interner cimport interner_bytes
from oc_backend.support.locks cimport (
    ACQUIRE, RELAXED, RELEASE, acquire, assert_held, atomic_load, atomic_store, is_held, load_size, recall, release_gil,
    remember, retake_gil, store_size,
)

import os
from weakref import WeakSet

cdef enum:
    SMALL_SHARE = 5  # With more than one token in so many, a trie is no quicker to walk than the vocabulary.

cdef object all_tables = WeakSet()


cdef inline int bucket_for(int most) noexcept nogil:
    """The need up to which a measured table lists no token. A few sizes serve all bounds."""
    return 12 if most < 32 else 32 if most < 96 else 96


cdef PyThreadState* begin_building(Tables self, mutex* held) noexcept nogil:
    """Trade the caller's lock and the GIL for the builder."""
    cdef PyThreadState* thread = release_gil()
    held.unlock()
    acquire(&self.building)
    return thread


cdef void end_building(Tables self, mutex* held, PyThreadState* thread) noexcept nogil:
    cdef size_t size = self.builder.arena.nbytes + self.builder.heads.nbytes + 2 * interner_bytes(&self.tables.keys)
    store_size(&self.own_bytes, size, RELAXED)
    self.building.unlock()
    retake_gil(thread)
    acquire(held)


cdef Table* stored(Tables self, TableKey key, const Table* measured, mutex* held, Bill* bill) except NULL nogil:
    """The table with exactly this key. A new one is cut from `measured` if that is given, and else built."""
    cdef Table* table = <Table*>recall(&self.tables, &key, sizeof(key))
    cdef Table* spaced = NULL
    cdef PyThreadState* thread
    cdef TableKey spaced_key
    if table:
        return table
    if not measured and self.builder.shares_space(&key, &spaced_key):
        spaced_key.state = self.lexicon.clamp(spaced_key.state, self.tokens.height + 1)
        spaced = stored(self, spaced_key, NULL, held, bill)
    thread = begin_building(self, held)
    try:
        table = <Table*>recall(&self.tables, &key, sizeof(key))
        if not table:
            if measured:
                table = self.builder.shorten(measured, &key)
            else:
                table = self.builder.build(&key, spaced, bill.allowance)
                bill.allowance -= self.builder.effort.work
            remember(&self.tables, &key, sizeof(key), table)
        return table
    finally:
        end_building(self, held, thread)


cdef Table* billed(Tables self, TableKey key, const Table* measured, mutex* held, Bill* bill) except NULL nogil:
    """As `stored`, but most lookups take no lock, and touch no memory but the table's."""
    cdef uint64_t bounds = <uint64_t>(key.least + key.free_need + key.sorts) << 32 | key.most
    cdef uint64_t code = mix(<uint64_t>key.state + 31 * <uint64_t>key.node, <uint64_t>key.follow + bounds)
    cdef void** slot = &self.recent[code % RECENT_TABLES]
    cdef Table* table = <Table*>atomic_load(slot, ACQUIRE)
    if not table or memcmp(&table.key, &key, sizeof(key)):
        table = stored(self, key, measured, held, bill)
        atomic_store(slot, table, RELEASE)
    add_to_bill(bill, table)
    return table


cdef Table* without_most(Tables self, TableKey key, mutex* held, Bill* bill) except NULL nogil:
    cdef int beyond = self.tokens.height + 1  # more code points than any token has
    cdef TableKey long_key = key
    cdef Table* table
    if key.least > beyond and not key.sorts:
        long_key.least = beyond
        table = billed(self, long_key, NULL, held, bill)
        if table.endless:
            return table
    if not key.least and not key.sorts:
        key.state = self.lexicon.clamp(key.state, beyond)
    return billed(self, key, NULL, held, bill)


cdef Table* with_most(Tables self, TableKey key, mutex* held, Bill* bill) except NULL nogil:
    """Find out from a measured table, which has no upper bound, whether any token notices this one."""
    cdef int beyond = self.tokens.height + 1
    cdef TableKey measuring = key
    cdef Table* measured
    measuring.most, measuring.free_need, measuring.sorts = UNBOUNDED, bucket_for(key.most), False
    if key.least > beyond and not key.sorts:
        measuring.least = beyond
        measured = billed(self, measuring, NULL, held, bill)
        if measured.endless and key.most >= measured.longest_need:
            return measured
        measuring.least = key.least
    if key.most < measuring.free_need:
        return billed(self, key, NULL, held, bill)
    measured = billed(self, measuring, NULL, held, bill)
    if key.sorts:  # A tighter bound only calls more tokens exhaustible, which is safe.
        key.most = min(key.most, measured.longest_need + INEXHAUSTIBLE_BITS)
    elif key.most >= measured.longest_need:
        return measured
    elif key.most >= max(measured.free_need, measured.exit_need):
        measuring.most = key.most
        return billed(self, measuring, measured, held, bill)
    return billed(self, key, NULL, held, bill)


cdef Node* trie_outside(Tables self, const Table* table) except NULL nogil:
    cdef Node* root = self.tokens.root
    cdef vector[Entry] entries
    cdef int i
    if not table.inside.dense:
        return root
    for i in range(root.total):
        if not has_bit(table.inside.data, root.entries[i].token):
            entries.push_back(root.entries[i])
    if entries.empty() or entries.size() * SMALL_SHARE > <size_t>root.total:
        return root
    return self.tokens.build(&self.builder.arena, &entries)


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

    cdef Table* get(self, TableKey key, mutex* held, Bill* bill) except NULL nogil:
        """A table that gives the mask for this key. It goes on the bill, with those that it takes to find it.

        The caller's lock, and the GIL, are let go during a build.
        """
        cdef bint usual = (
            key.node == self.tokens.root and key.follow == self.any_follow and not key.least and key.most == UNBOUNDED
            and not key.stays_open and not key.sorts and not key.longest
        )
        cdef Table* table = <Table*>atomic_load(&key.state.usual_table, ACQUIRE) if usual else NULL
        if table:
            add_to_bill(bill, table)
            return table
        assert_held(held)
        table = without_most(self, key, held, bill) if key.most == UNBOUNDED else with_most(self, key, held, bill)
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

    cdef Node* outside(self, const Table* table, mutex* held) except NULL nogil:
        """A trie with at least the tokens that are not inside a table of the root. It lets go as `get` does."""
        cdef Node* node = <Node*>recall(&self.builder.copies, &table, sizeof(table))
        cdef PyThreadState* thread
        if node:
            return node
        thread = begin_building(self, held)
        try:
            node = <Node*>recall(&self.builder.copies, &table, sizeof(table))
            if not node:
                node = trie_outside(self, table)
                remember(&self.builder.copies, &table, sizeof(table), node)
            return node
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
            + load_size(&self.lexicon.nbytes, RELAXED)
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
        or is_held(&self.builder.copies.lock) or is_held(&self.known_outcomes.lock)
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
