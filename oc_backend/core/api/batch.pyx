"""Fills or advances a whole batch of guides in one call.

Filling runs without the GIL. Advancing keeps it, as a token takes less time than getting it back could.

Handing work to the pool costs as much as dozens of warm masks. So the caller begins alone, and calls for other threads
only if its pace says that they will pay. All then take guides from one counter.
"""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.string cimport memset
from libcpp.algorithm cimport sort

from oc_backend.core.api.clock cimport now
from oc_backend.core.api.rows cimport open_rows, row_at
from oc_backend.core.masking.plan cimport write_plan
from oc_backend.support.locks cimport RELEASE, atomic_add

from oc_backend.core.api import pool
from oc_backend.errors import ConstraintError

cdef double WRITING_SECONDS = 100e-6  # about a hundred rows


cdef int run(Batch self, Guide guide, Job* job) except -1 nogil:
    """Write the guide's rows from `job.row` on, and leave `job.row` at the first that allows everything."""
    cdef const int* drafts = self.drafts.data() + job.first_draft
    while True:
        self.write(job.request, job.row, guide, guide.output.make_plan())
        job.row += 1
        if job.row > job.draft_count or drafts[job.row - 1] < 0 or guide.output.planner.is_stop(drafts[job.row - 1]):
            break
        if not guide.output.take(drafts[job.row - 1]):
            break
    guide.output.rewind(job.token_count)
    return 0


cdef int recover(Batch self, Job* job, error) except -1:
    """A guide failed at its row `job.row`. That counts now if no draft led there, and else once they are taken."""
    cdef Guide guide = <Guide>job.guide
    guide.output.rewind(job.token_count)
    self.write(job.request, job.row, guide, guide.output.planner.plan_stops())
    if job.row:
        guide.failed_draft_at = job.token_count + job.row - job.skipped
    else:
        guide.fail(error)
    job.row += 1
    return 0


cdef int add(Batch self, Guide guide, drafts, int skipped) except -1:
    cdef Job job
    if skipped < 0:
        raise ValueError(f"a constraint cannot start at row {skipped}")
    memset(&job, 0, sizeof(job))
    job.request, job.first_draft, job.skipped, job.row = self.jobs.size(), self.drafts.size(), skipped, skipped
    for token in drafts:
        self.drafts.push_back(-1 if guide is None or token == -1 else guide.token_id(token))
    job.draft_count = self.drafts.size() - job.first_draft
    self.stride = max(self.stride, job.draft_count + 1)
    if guide is not None:
        if guide.words != self.words:
            raise ValueError(f"the bitmask must have {guide.words} words in a row, not {self.words}")
        guide.enter()
        job.guide, job.token_count, guide.failed_draft_at = <PyObject*>guide, guide.output.tokens.size(), -1
        job.program = guide.output.reader.program.serial
    self.jobs.push_back(job)
    return 0


cdef bint is_program_before(const Job& left, const Job& right) noexcept nogil:
    return left.program < right.program


cdef size_t deal(Batch self) noexcept:
    """Arrange the jobs that are left for several threads, and return how many could share them."""
    cdef size_t turns = self.jobs.size() - self.taken, i
    if self.keeps_programs_together:
        sort(self.jobs.begin() + self.taken, self.jobs.end(), is_program_before)
        for i in range(self.taken + 1, self.jobs.size()):
            self.jobs[i].follows = self.jobs[i].program == self.jobs[i - 1].program
            turns -= self.jobs[i].follows
    return turns


cdef inline size_t useful_threads(Batch self) noexcept nogil:
    """By the caller's pace so far. Its first job does not count, as that one finds the processor's caches cold."""
    cdef double seconds
    if self.taken == 1:
        self.paced_from = now()
        return 1
    seconds = now() - self.paced_from
    if seconds < self.seconds_per_thread / 4:  # too little to judge by
        return 1
    return <size_t>(seconds / (self.taken - 1) * (self.jobs.size() - self.taken) / self.seconds_per_thread)


cdef inline Job* next_job(Batch self, Job* last, bint is_alone) noexcept nogil:
    """The job that a thread does after its `last`. NULL if there is none, or if it is alone and others would pay."""
    cdef size_t number
    if last and last != &self.jobs.back() and last[1].follows:
        return last + 1
    if last != NULL and is_alone and useful_threads(self) > 1:
        return NULL
    while True:
        number = atomic_add(&self.taken, 1, RELEASE) - 1
        if number >= self.jobs.size():
            return NULL
        if not self.jobs[number].follows:
            return &self.jobs[number]


cdef int take_jobs(Batch self, bint is_alone) except -1:
    cdef Job* job = next_job(self, NULL, is_alone)
    while job:
        try:
            with nogil:
                while job:
                    if job.guide and job.skipped <= job.draft_count:
                        run(self, <Guide>job.guide, job)
                    self.allow_rest(job)
                    job = next_job(self, job, is_alone)
        except ConstraintError as error:
            recover(self, job, error)
            self.allow_rest(job)
            job = next_job(self, job, is_alone)
    return 0


cdef int work_all(Batch self, threads) except -1:
    cdef size_t most = self.jobs.size() if threads is None else max(threads, 1)
    take_jobs(self, most > 1)
    if self.taken < self.jobs.size():
        pool.run(self.work, min(most, useful_threads(self), deal(self)))
    return 0


cdef tuple copied(entries):
    return None if entries is None else tuple(entries)


cdef class Batch:
    """Plans each guide's masks. A subclass says where they go."""

    cdef int prepare(self) except -1:
        """Called when the jobs and the stride are known."""
        return 0

    cdef int write(self, size_t request, int position, Guide guide, Plan* plan) except -1 nogil:
        return 0

    cdef void allow_rest(self, const Job* job) noexcept nogil:
        """Called when a job is done, for the rows that it has not written."""

    cdef int finish(self) except -1:
        """Called when all jobs are done, while the guides are still claimed."""
        return 0

    def work(self):
        take_jobs(self, False)

    cdef int fill(self, guides, drafts, starts, threads) except -1:
        cdef Py_ssize_t count, i
        cdef Job job
        # Copies, since reading a token may run code that changes the caller's lists. This one owns the jobs' guides.
        cdef tuple given = tuple(guides)
        drafts, starts, count, self.stride = copied(drafts), copied(starts), len(given), 1
        for name, entries in (("drafts", drafts), ("starts", starts)):
            if entries is not None and len(entries) != count:
                raise ValueError(f"there are {count} guides, but {name} has {len(entries)} entries")
        self.jobs.reserve(count)
        try:
            for i in range(count):
                add(self, given[i], () if drafts is None else drafts[i], 0 if starts is None else starts[i])
            self.prepare()
            work_all(self, threads)
            return self.finish()
        finally:
            for job in self.jobs:
                if job.guide:
                    (<Guide>job.guide).output.rewind(job.token_count)
                    (<Guide>job.guide).busy = False


@cython.final
@cython.internal
cdef class Writing(Batch):
    cdef Py_buffer view

    cdef int prepare(self) except -1:
        cdef Py_ssize_t rows = self.jobs.size() * self.stride
        if rows > self.view.shape[0]:
            raise ValueError(f"the batch needs {rows} rows, but the bitmask has {self.view.shape[0]}")
        return 0

    cdef int write(self, size_t request, int position, Guide guide, Plan* plan) except -1 nogil:
        write_plan(plan, row_at(&self.view, request * self.stride + position), self.words)
        return 0

    cdef void allow_rest(self, const Job* job) noexcept nogil:
        cdef int position
        for position in range(self.stride):
            if not job.skipped <= position < job.row:
                memset(row_at(&self.view, job.request * self.stride + position), 255, 4 * self.view.shape[1])


def fill_bitmasks(guides, bitmask, drafts=None, *, starts=None, threads=None):
    """Write every guide's mask, and with `drafts` (a token list for each) its masks after each draft too.

    With at most k drafts in a list, guide g owns the k + 1 rows from g * (k + 1). Rows after a refused draft, a -1, a
    stop token or the list's end allow everything, as do the rows of a guide that is None. With `starts`, guide g skips
    its first `starts[g]` drafts and rows, as when reasoning ends among the drafts. `threads` caps the threads used.
    """
    cdef Writing batch = Writing.__new__(Writing)
    open_rows(bitmask, 0, &batch.view)
    try:
        batch.words, batch.seconds_per_thread = batch.view.shape[1], WRITING_SECONDS
        batch.fill(guides, drafts, starts, threads)
    finally:
        PyBuffer_Release(&batch.view)


def advance_guides(guides, tokens):
    """Advance each guide by its token, and return whether each was accepted. Misuse raises before any guide moves."""
    cdef vector[int] numbers
    cdef list entered = []
    cdef Guide guide
    guides, tokens = tuple(guides), tuple(tokens)
    if len(guides) != len(tokens):
        raise ValueError(f"there are {len(guides)} guides, but {len(tokens)} tokens")
    try:
        for guide, token in zip(guides, tokens):
            if guide is None:
                raise TypeError("None is not a guide")
            numbers.push_back(guide.token_id(token))
            guide.enter()
            entered.append(guide)
        return [<bint>(<Guide>entered[i]).commit(numbers[i]) for i in range(len(entered))]
    finally:
        for guide in entered:
            guide.busy = False
