"""Makes each step's `Masks`, for one set of workers. One thread at a time uses it.

A plan that has been seen before is known by its parts' addresses, and no row is written for it. Those addresses mean
something only within one program, so the key holds the program's serial number too. Any other plan is written out and
compared with the bases.

The threads that fill a batch share nothing here: each leaves notes for its requests, which the caller then reads.
"""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport remove, sort, unique

from oc_backend.core.api.batch cimport Batch
from oc_backend.core.api.compact.masks cimport EVERYTHING, FIRST_FREE, MOST_FLIPS, NOTHING, WHOLE, Difference, Masks
from oc_backend.core.api.guide cimport Guide
from oc_backend.core.api.rows cimport open_rows, row_at
from oc_backend.core.masking.plan cimport write_plan
from oc_backend.core.tokens.parts cimport Part, clear_bit
from oc_backend.support.interner cimport count_of, intern, interner_bytes, length_of, sequence_of

import os

cdef enum:
    UNMASKED = -1  # in place of a mask
    MEMO_BYTES = 16 << 20  # Past this, the memos start afresh.
    MOST_KEYED_TOKENS = 256  # A plan that adds or removes more is not remembered.
    MOST_SLOTS = 4096  # Finding the nearest base takes time in proportion.
    MOST_UNSENT = 256  # Past this many changes that nobody took, the bases start afresh.

# Of work for each thread. A warm plan is mostly waits for memory, which another core's cache lacks too.
cdef double PLANNING_SECONDS = 500e-6


cdef struct Note:
    # `length` ints follow it: the words of a row, or a Key with its parts and tokens.
    int row
    int length
    bint is_key


cdef struct Key:
    size_t program
    size_t parts
    int added
    int removed


cdef inline int append(vector[int]* ints, const void* data, size_t size) except -1 nogil:
    ints.insert(ints.end(), <const int*>data, <const int*>data + size // sizeof(int))
    return 0


cdef int read_key(const int* data, Plan* plan) except -1 nogil:
    cdef Key key
    memcpy(&key, data, sizeof(Key))
    data += sizeof(Key) // sizeof(int)
    plan.parts.resize(key.parts)
    if key.parts:
        memcpy(plan.parts.data(), data, key.parts * sizeof(Part))
    data += key.parts * sizeof(Part) // sizeof(int)
    plan.added.assign(data, data + key.added)
    plan.removed.assign(data + key.added, data + key.added + key.removed)
    return 0


cdef int describe_few(Plan* plan, vector[int]* difference) except -1 nogil:
    """Write the plan as its difference from the empty base, unless it may have too many tokens for that."""
    cdef size_t count = plan.added.size()
    cdef uint32_t token
    cdef Part part
    for part in plan.parts:
        if part.dense:
            return False
        count += part.count
    if count > MOST_FLIPS:
        return False
    difference.assign(plan.added.begin(), plan.added.end())
    for part in plan.parts:
        append(difference, part.data, part.count * sizeof(int))
    sort(difference.begin(), difference.end())
    difference.erase(unique(difference.begin(), difference.end()), difference.end())
    for token in plan.removed:
        difference.erase(remove(difference.begin(), difference.end(), <int>token), difference.end())
    cdef Difference head = Difference(NOTHING, difference.size())
    difference.insert(difference.begin(), <int*>&head, <int*>(&head + 1))
    return True


cdef int number_difference(Sender self) except -2 nogil:
    """The mask that `self.difference` describes."""
    cdef const Difference* head = <Difference*>self.difference.data()
    if head.base == EVERYTHING and not head.count:
        return UNMASKED
    self.placed.resize(count_of(&self.masks) + 1)
    return intern(&self.masks, self.difference.data(), self.difference.size())


cdef int mask_of_row(Sender self, const uint32_t* row) except -2 nogil:
    self.bases.describe(row, &self.difference)
    return number_difference(self)


cdef inline bint claim(Sender self, const Planned* planned) noexcept nogil:
    """Keep a remembered mask's base for this step, if it is still there."""
    cdef int base = EVERYTHING if planned.mask == UNMASKED else sequence_of(&self.masks, planned.mask)[0]
    if not planned.found_in:
        return False
    if base == WHOLE:  # Later steps may have a slot for it.
        return planned.found_in == self.bases.step
    if self.bases.slots[base].set_in > planned.found_in:
        return False
    self.bases.slots[base].used_in = self.bases.step
    return True


cdef int mask_of_key(Sender self, const int* key, int length) except -2 nogil:
    cdef int number, mask
    if self.planned.size() <= count_of(&self.plans):
        self.planned.push_back(Planned(UNMASKED, 0))
    number = intern(&self.plans, key, length)
    if not claim(self, &self.planned[number]):
        read_key(key, &self.plan)
        if describe_few(&self.plan, &self.difference):
            mask = number_difference(self)
        else:
            write_plan(&self.plan, self.row.data(), self.words)
            mask = mask_of_row(self, self.row.data())
        self.planned[number] = Planned(mask, self.bases.step)
    return self.planned[number].mask


cdef void release(Interner* memo) noexcept:
    cdef Interner empty
    memo.data.swap(empty.data)
    memo.ends.swap(empty.ends)
    memo.slots.swap(empty.slots)


cdef void forget_memos(Sender self) noexcept:
    release(&self.masks)
    release(&self.plans)
    self.placed.clear()
    self.planned.clear()


cdef int start_series(Sender self, int slots) except -1:
    self.series, self.revision, self.unsent = int.from_bytes(os.urandom(7)), 0, []
    self.bases = Bases(self.words, slots)
    forget_memos(self)
    return 0


cdef inline bytes as_bytes(const void* data, size_t size):
    return (<const char*>data)[:size] if size else b""


@cython.final
cdef class Noting(Batch):
    cdef Sender sender

    cdef int prepare(self) except -1:
        cdef size_t request
        self.sender.check_rows(0, self.jobs.size() * self.sender.stride)
        for request in range(self.jobs.size()):
            self.sender.notes[request].clear()
        return 0

    cdef int write(self, size_t request, int position, Guide guide, Plan* plan) except -1 nogil:
        return self.sender.note(request, position, guide.output, plan) if position < self.sender.stride else 0

    cdef int finish(self) except -1:
        cdef size_t request
        for request in range(self.jobs.size()):
            self.sender.read_notes(request)
        return 0


@cython.final
cdef class Sender:
    """For `size` token ids, and `budget` bytes of bases on each device.

    A step is `begin`, then any calls that set rows, and then `finish`. A row that is not set allows everything, and
    one that is set twice has the later mask.
    """

    def __cinit__(self, int size, size_t budget):
        if size < 1:
            raise ValueError(f"masks need 1 or more token ids, not {size}")
        self.words = (size + 31) // 32
        self.row.resize(self.words)
        start_series(self, max(min(budget // (4 * self.words), <size_t>MOST_SLOTS), <size_t>FIRST_FREE))

    def begin(self, int requests, int stride=1):
        """Start a step with `stride` rows for each request."""
        if requests < 0 or stride < 1 or <long long>requests * stride >= 1 << 30:
            raise ValueError(f"a step cannot have {requests} requests with {stride} rows each")
        if self.has_begun or len(self.unsent) > MOST_UNSENT:  # A step that raised may have stopped anywhere.
            start_series(self, self.bases.most_slots)
        elif interner_bytes(&self.masks) + interner_bytes(&self.plans) > MEMO_BYTES:
            forget_memos(self)
        self.has_begun, self.stride = True, stride
        self.bases.step += 1
        self.row_masks.assign(<size_t>requests * stride, <int>UNMASKED)
        self.notes.resize(max(<size_t>requests, self.notes.size()))

    cdef int check_rows(self, Py_ssize_t first, Py_ssize_t count) except -1:
        if not self.has_begun:
            raise RuntimeError("no step has begun")
        if not 0 <= first <= <Py_ssize_t>self.row_masks.size() - count:
            raise IndexError(f"a step of {self.row_masks.size()} rows has no {count} from row {first} on")
        return 0

    cdef int note(self, size_t request, int position, Output output, Plan* plan) except -1 nogil:
        """Keep a plan until the request's notes are read, for which the output's program must live."""
        cdef vector[int]* notes = &self.notes[request]
        cdef size_t tokens = plan.added.size() + plan.removed.size()
        cdef Note note = Note(request * self.stride + position, self.words, False)
        cdef Key key = Key(output.reader.program.serial, plan.parts.size(), plan.added.size(), plan.removed.size())
        if plan != &output.planner.plan or tokens > MOST_KEYED_TOKENS:  # A budget overwrites its plan's row.
            append(notes, &note, sizeof(Note))
            notes.resize(notes.size() + self.words)
            write_plan(plan, <uint32_t*>notes.data() + notes.size() - self.words, self.words)
            return 0
        note.is_key, note.length = True, (sizeof(Key) + key.parts * sizeof(Part)) // sizeof(int) + tokens
        append(notes, &note, sizeof(Note))
        append(notes, &key, sizeof(Key))
        append(notes, plan.parts.data(), key.parts * sizeof(Part))
        append(notes, plan.added.data(), key.added * sizeof(int))
        return append(notes, plan.removed.data(), key.removed * sizeof(int))

    cdef int read_notes(self, size_t request) except -1 nogil:
        cdef const int* data = self.notes[request].data()
        cdef const int* end = data + self.notes[request].size()
        cdef const Note* note
        while data != end:
            note = <const Note*>data
            data = <const int*>(note + 1)
            if note.is_key:
                self.row_masks[note.row] = mask_of_key(self, data, note.length)
            else:
                self.row_masks[note.row] = mask_of_row(self, <const uint32_t*>data)
            data += note.length
        return 0

    def fill(self, guides, drafts=None, starts=None, threads=None):
        """Set each request's rows as `fill_bitmasks` would, as far as the stride goes."""
        cdef Noting batch = Noting.__new__(Noting)
        batch.sender, batch.words, batch.keeps_programs_together = self, self.words, True
        batch.seconds_per_thread = PLANNING_SECONDS
        batch.fill(guides, drafts, starts, threads)

    def put(self, Py_ssize_t first, bitmask):
        """Set the rows from `first` on to those of a bitmask."""
        cdef Py_buffer view
        cdef Py_ssize_t i
        open_rows(bitmask, self.words, &view)
        try:
            self.check_rows(first, view.shape[0])
            for i in range(view.shape[0]):
                self.row_masks[first + i] = mask_of_row(self, row_at(&view, i))
        finally:
            PyBuffer_Release(&view)

    def ban(self, rows, tokens):
        """Set these rows to allow all but these tokens."""
        cdef vector[Py_ssize_t] numbers = rows, banned = tokens
        cdef Py_ssize_t row, token
        cdef int mask
        self.check_rows(0, 0)
        for row in numbers:
            self.check_rows(row, 1)
        memset(self.row.data(), 255, 4 * self.words)
        for token in banned:
            if not 0 <= token < 32 * self.words:
                raise ValueError(f"there is no token {token}")
            clear_bit(self.row.data(), token)
        mask = mask_of_row(self, self.row.data())
        for row in numbers:
            self.row_masks[row] = mask

    def finish(self):
        """The step's `Masks`."""
        cdef vector[int]* change = &self.bases.change
        cdef int row, mask
        cdef Masks masks
        self.check_rows(0, 0)
        self.entries.clear()
        self.differences.clear()
        for row in range(<int>self.row_masks.size()):
            mask = self.row_masks[row]
            if mask != UNMASKED:
                if self.placed[mask].step != self.bases.step:
                    self.placed[mask] = Placed(self.bases.step, self.differences.size())
                    append(&self.differences, sequence_of(&self.masks, mask), 4 * length_of(&self.masks, mask))
                self.entries.push_back(Entry(row, self.placed[mask].at))
        if not change.empty():
            self.unsent.append(as_bytes(change.data(), 4 * change.size()))
            self.revision += 1
            change.clear()
        masks = Masks.__new__(
            Masks, self.series, self.words, self.bases.most_slots, self.row_masks.size(), self.stride, self.revision,
            tuple(self.unsent), as_bytes(self.entries.data(), sizeof(Entry) * self.entries.size()),
            as_bytes(self.differences.data(), 4 * self.differences.size()),
        )
        masks.unsent, self.has_begun = self.unsent, False
        return masks
