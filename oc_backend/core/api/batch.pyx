"""Fills or advances a whole batch of guides in one call.

Filling runs without the GIL. Advancing keeps it, as a token takes less time than getting it back could.

Threads take guides from one counter, and the caller is one of them. Handing work to the pool costs as much as dozens of
warm masks, so a small batch stays with the caller.
"""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from cpython.ref cimport PyObject
from libc.string cimport memset
from libcpp.vector cimport vector

from oc_backend.core.api.guide cimport Guide
from oc_backend.core.api.rows cimport open_rows, row_at
from oc_backend.core.masking.plan cimport write_plan
from oc_backend.support.locks cimport RELEASE, atomic_add

from oc_backend.core.api import pool
from oc_backend.errors import ConstraintError

cdef Py_ssize_t WORDS_PER_THREAD = 400_000  # about a hundred rows, or 100 microseconds


cdef struct Job:
    PyObject* guide  # NULL for a request without a constraint
    size_t first_draft
    int draft_count
    int skipped  # leading rows and drafts that the constraint does not cover
    int row  # the one being written, within the job
    size_t token_count  # the guide's, which it is rewound to


cdef int run(Guide guide, Job* job, const int* drafts, const Py_buffer* view, Py_ssize_t first_row) except -1 nogil:
    """Write the guide's rows from `job.row` on, and leave `job.row` at the first that allows everything."""
    while True:
        write_plan(guide.output.make_plan(), row_at(view, first_row + job.row), guide.words)
        job.row += 1
        if job.row > job.draft_count or drafts[job.row - 1] < 0 or guide.output.planner.is_stop(drafts[job.row - 1]):
            break
        if not guide.output.take(drafts[job.row - 1]):
            break
    guide.output.rewind(job.token_count)
    return 0


@cython.final
cdef class Batch:
    cdef list guides  # the owners of the jobs' pointers
    cdef vector[Job] jobs
    cdef vector[int] drafts
    cdef Py_buffer view
    cdef int stride  # rows for each guide
    cdef size_t taken  # jobs that some thread has begun; atomic

    cdef void allow_rest(self, size_t number) noexcept nogil:
        cdef int row
        for row in range(self.stride):
            if not self.jobs[number].skipped <= row < self.jobs[number].row:
                memset(row_at(&self.view, number * self.stride + row), 255, 4 * self.view.shape[1])

    cdef int recover(self, size_t number, error) except -1:
        """A guide failed at its row `job.row`. That counts now if no draft led there, and else once they are taken."""
        cdef Job* job = &self.jobs[number]
        cdef Guide guide = <Guide>job.guide
        guide.output.rewind(job.token_count)
        write_plan(guide.output.planner.plan_stops(), row_at(&self.view, number * self.stride + job.row), guide.words)
        if job.row:
            guide.failed_draft_at = job.token_count + job.row - job.skipped
        else:
            guide.fail(error)
        job.row += 1
        self.allow_rest(number)
        return 0

    def work(self):
        cdef size_t number = 0
        cdef Job* job
        while True:
            try:
                with nogil:
                    while True:
                        number = atomic_add(&self.taken, 1, RELEASE) - 1
                        if number >= self.jobs.size():
                            break
                        job = &self.jobs[number]
                        if job.guide and job.skipped <= job.draft_count:
                            run(
                                <Guide>job.guide, job, self.drafts.data() + job.first_draft, &self.view,
                                number * self.stride,
                            )
                        self.allow_rest(number)
                return
            except ConstraintError as error:
                self.recover(number, error)

    cdef int add(self, Guide guide, drafts, int skipped) except -1:
        cdef Job job = Job(NULL, self.drafts.size(), draft_count=0, skipped=skipped, row=skipped, token_count=0)
        if skipped < 0:
            raise ValueError(f"a constraint cannot start at row {skipped}")
        for token in drafts:
            self.drafts.push_back(-1 if guide is None or token == -1 else guide.token_id(token))
        job.draft_count = self.drafts.size() - job.first_draft
        self.stride = max(self.stride, job.draft_count + 1)
        if guide is not None:
            if guide.words != self.view.shape[1]:
                raise ValueError(f"the bitmask must have {guide.words} words in a row, not {self.view.shape[1]}")
            guide.enter()
            self.guides.append(guide)
            job.guide, job.token_count, guide.failed_draft_at = <PyObject*>guide, guide.output.tokens.size(), -1
        self.jobs.push_back(job)
        return 0


cdef tuple copied(entries):
    return None if entries is None else tuple(entries)


def fill_bitmasks(guides, bitmask, drafts=None, *, starts=None, threads=None):
    """Write every guide's mask, and with `drafts` (a token list for each) its masks after each draft too.

    With at most k drafts in a list, guide g owns the k + 1 rows from g * (k + 1). Rows after a refused draft, a -1, a
    stop token or the list's end allow everything, as do the rows of a guide that is None. With `starts`, guide g skips
    its first `starts[g]` drafts and rows, as when reasoning ends among the drafts. `threads` caps the threads used.
    """
    cdef Batch batch = Batch()
    cdef Py_ssize_t count, rows, i
    cdef Job job
    # Copies, since reading a token may run code that changes the caller's lists.
    guides, drafts, starts = tuple(guides), copied(drafts), copied(starts)
    count = len(guides)
    for name, given in (("drafts", drafts), ("starts", starts)):
        if given is not None and len(given) != count:
            raise ValueError(f"there are {count} guides, but {name} has {len(given)} entries")
    batch.guides, batch.stride = [], 1
    open_rows(bitmask, 0, &batch.view)
    try:
        for i in range(count):
            batch.add(guides[i], () if drafts is None else drafts[i], 0 if starts is None else starts[i])
        rows = count * batch.stride
        if rows > batch.view.shape[0]:
            raise ValueError(f"the batch needs {rows} rows, but the bitmask has {batch.view.shape[0]}")
        i = min(rows * batch.view.shape[1] // WORDS_PER_THREAD, count)
        if i < 2:
            batch.work()
        else:
            pool.run(batch.work, i if threads is None else min(i, threads))
    finally:
        for job in batch.jobs:
            if job.guide:
                (<Guide>job.guide).output.rewind(job.token_count)
                (<Guide>job.guide).busy = False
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
