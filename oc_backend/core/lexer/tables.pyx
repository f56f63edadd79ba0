"""The tables that all constraints share, each built on first use. They never move, and live as long as this generation.

Length bounds are cut down to what one token can notice, so that a long string meets the same few tables again. Finding
a table that exists never waits for a build.
"""

cimport cython
from cpython.pystate cimport PyThreadState

from oc_backend.core.lexer.building cimport INEXHAUSTIBLE_BITS, INEXHAUSTIBLE_CHARS
from oc_backend.core.lexer.lexemes cimport transitions_of
from oc_backend.support.bytesets cimport fill_bytes
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport interner_bytes
from oc_backend.support.locks cimport (
    ACQUIRE, RELAXED, RELEASE, acquire, assert_held, atomic_load, atomic_store, load_size, recall, release_gil,
    remember, retake_gil, store_size,
)


cdef inline int bucket_for(int most) noexcept nogil:
    """The need up to which a measured table lists no token. A few sizes serve all bounds."""
    return 12 if most < 32 else 32 if most < 96 else 96


cdef Table* make(Tables self, const TableKey* key, const Table* measured) except NULL nogil:
    cdef Table* table
    acquire(&self.building)
    try:
        table = <Table*>recall(&self.tables, key, sizeof(TableKey))
        if not table:
            table = self.builder.shorten(measured, key.most) if measured else self.builder.build(key)
            remember(&self.tables, key, sizeof(TableKey), table)
            store_size(&self.own_bytes, self.builder.arena.nbytes + 2 * interner_bytes(&self.tables.keys), RELAXED)
        return table
    finally:
        self.building.unlock()


cdef Table* stored(Tables self, TableKey key, const Table* measured, mutex* held) except NULL nogil:
    """The table with exactly this key. A new one is cut from `measured` if that is given, and else built."""
    cdef Table* table = <Table*>recall(&self.tables, &key, sizeof(TableKey))
    cdef PyThreadState* thread
    if table:
        return table
    held.unlock()
    thread = release_gil()
    try:
        return make(self, &key, measured)
    finally:
        retake_gil(thread)
        acquire(held)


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
    if self.builder.slice_for(&key):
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

    cdef Table* get(self, TableKey key, mutex* held) except NULL nogil:
        """A table that gives the mask for this key. The caller's lock, and the GIL, are let go during a build."""
        cdef bint usual = (
            key.node == self.tokens.root and key.follow == self.any_follow and not key.least and key.most == UNBOUNDED
            and not key.stays_open and not key.sorts
        )
        cdef Table* table = <Table*>atomic_load(&key.state.usual_table, ACQUIRE) if usual else NULL
        if table:
            return table
        assert_held(held)
        table = without_most(self, key, held) if key.most == UNBOUNDED else with_most(self, key, held)
        if usual:
            atomic_store(&key.state.usual_table, table, RELEASE)
        return table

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
