from cpython.ref cimport PyObject
from libcpp.vector cimport vector

from oc_backend.core.api.guide cimport Guide
from oc_backend.core.masking.plan cimport Plan


cdef struct Job:
    PyObject* guide  # NULL for a request without a constraint
    size_t request  # its place in the caller's lists
    size_t program  # the serial number of its guide's
    bint follows  # it is for the thread that did the job before it
    size_t first_draft
    int draft_count
    int skipped  # leading rows and drafts that the constraint does not cover
    int row  # the one being written, within the job
    size_t token_count  # the guide's, which it is rewound to


cdef class Batch:
    cdef vector[Job] jobs
    cdef vector[int] drafts
    cdef Py_ssize_t words
    cdef int stride  # one more than the most drafts of a job
    cdef size_t taken  # jobs that some thread has begun or passed over; atomic
    cdef double seconds_per_thread  # the least work that pays for one
    cdef double paced_from  # when the caller had done its first job
    # Planning holds a program's lock. Where it is all the work, threads that shared a program would only wait.
    cdef bint keeps_programs_together

    cdef int prepare(self) except -1
    cdef int write(self, size_t request, int position, Guide guide, Plan* plan) except -1 nogil
    cdef void allow_rest(self, const Job* job) noexcept nogil
    cdef int finish(self) except -1
    cdef int fill(self, guides, drafts, starts, threads) except -1
