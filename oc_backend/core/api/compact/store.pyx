"""A worker's copy of the base rows, in host memory. It masks logits there, or lists the work for a device.

Masks are laid on logits by `places` and `bounds`. Request r of the masks is the worker's request `places[r]`, or -1 if
another worker samples it. The logits of the worker's request p are the rows from `bounds[p]` up to `bounds[p + 1]`,
which may be fewer than its masks. Without them, row i of the masks goes on row i of the logits.

One thread at a time uses a store.
"""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from oc_backend.core.api.compact.masks cimport EVERYTHING, NOTHING, WHOLE, Difference, Entry, Masks, items_of
from oc_backend.core.api.logits cimport Matrix, open_logits
from oc_backend.core.api.rows cimport open_rows, row_at

import numpy as np


cdef struct Task:
    # One row of logits to mask. The kernels read these fields by their order.
    int place  # without bounds, the row itself
    int position
    int base
    int items  # where the difference's items start, in ints from the first task
    int flips  # 0 if the base is WHOLE


TASK_INTS = sizeof(Task) // sizeof(int)


class StaleMasks(RuntimeError):
    """A step's masks speak of other base rows than this worker has."""


cdef inline const int* ints_of(bytes data):
    return <const int*><const char*>data


cdef inline uint32_t* base_at(Store self, int slot) noexcept nogil:
    return self.bases + <size_t>slot * self.words


cdef void write_row(Store self, int base, const int* items, int flips, uint32_t* row) noexcept nogil:
    cdef const uint32_t* source = <const uint32_t*>items if base == WHOLE else base_at(self, base)
    cdef int i
    if source != row:
        memcpy(row, source, 4 * self.words)
    for i in range(0 if base == WHOLE else flips):
        row[items[i] >> 5] ^= 1U << (items[i] & 31)


cdef int start_series(Store self, Masks masks) except -1:
    cdef int[:, ::1] view
    self.rows = view = np.zeros((masks.slots, masks.words), np.int32)
    self.series, self.revision, self.words, self.bases = masks.series, 0, masks.words, <uint32_t*>&view[0, 0]
    memset(base_at(self, EVERYTHING), 255, 4 * self.words)
    self.changed = {NOTHING, EVERYTHING}
    return 0


cdef int set_bases(Store self, bytes change) except -1:
    cdef const int* data = ints_of(change)
    cdef const int* end = data + len(change) // sizeof(int)
    cdef const Difference* difference
    while data < end:
        difference = <const Difference*>(data + 1)
        write_row(self, difference.base, items_of(difference), difference.count, base_at(self, data[0]))
        self.changed.add(data[0])
        data = items_of(difference) + difference.count
    self.revision += 1
    return 0


cdef int list_tasks(Store self, Masks masks, places) except -1:
    """Fill `self.tasks`, with items that count from the masks' first difference."""
    cdef const Entry* entries = <const Entry*>ints_of(masks.entries)
    cdef const int* differences = ints_of(masks.differences)
    cdef const Difference* difference
    cdef vector[int] requests
    cdef Task task
    cdef size_t i
    if masks.series != self.series or masks.revision != self.revision:
        raise StaleMasks("these masks are not the newest that this worker has received")
    if places is not None:
        requests = places
        if requests.size() * masks.stride != <size_t>masks.rows:
            raise ValueError(f"there are {masks.rows // masks.stride} requests, but {requests.size()} places")
    self.tasks.clear()
    for i in range(len(masks.entries) // sizeof(Entry)):
        difference = <const Difference*>(differences + entries[i].difference)
        task = Task(entries[i].row, 0, difference.base, items_of(difference) - differences, difference.count)
        if task.base == WHOLE:
            task.flips = 0
        if places is not None:
            task.place, task.position = requests[entries[i].row // masks.stride], entries[i].row % masks.stride
        if task.place >= 0:
            self.tasks.push_back(task)
    return 0


@cython.final
cdef class Store:
    cdef object series
    cdef Py_ssize_t revision
    cdef readonly object rows  # the bases, as an array; None before the first masks
    cdef readonly set changed  # the slots that have been set; whoever copies them to a device clears it
    cdef uint32_t* bases  # the memory of `rows`
    cdef int words
    cdef vector[Task] tasks  # scratch

    def receive(self, Masks masks not None):
        """Bring the bases up to these masks. A worker must see all that are sent, even if it applies none."""
        cdef Py_ssize_t known = self.revision if masks.series == self.series else 0
        cdef Py_ssize_t missing = masks.revision - known, count = len(masks.changes)
        if not 0 <= missing <= count:
            raise StaleMasks(
                f"these masks need revision {masks.revision} of the base rows, and this worker has {known}: "
                "a step was lost or came out of order"
            )
        masks.leave()
        if masks.series != self.series:
            start_series(self, masks)
        for change in masks.changes[count - missing:]:
            set_bases(self, change)

    def work(self, Masks masks not None, places=None):
        """How many rows there are to mask, and for a device one int32 array of their tasks and the tasks' items."""
        cdef size_t size, i
        cdef bytearray data
        list_tasks(self, masks, places)
        size = self.tasks.size() * sizeof(Task)
        for i in range(self.tasks.size()):
            self.tasks[i].items += size // sizeof(int)
        data = bytearray(size + len(masks.differences))
        if size:
            memcpy(<char*>data, self.tasks.data(), size)
            memcpy(<char*>data + size, <const char*>masks.differences, len(masks.differences))
        return self.tasks.size(), np.frombuffer(data, np.int32)

    def mask(self, logits, Masks masks not None, places=None, bounds=None):
        """Mask logits that are in host memory."""
        cdef Matrix target = open_logits(logits)
        cdef const int* differences = ints_of(masks.differences)
        cdef vector[Py_ssize_t] rows, limits
        cdef vector[uint32_t] scratch = vector[uint32_t](masks.words)
        cdef vector[Task] tasks
        cdef Task task
        cdef size_t i
        if not target.on_host:
            raise ValueError("logits is not in host memory")
        list_tasks(self, masks, places)
        if bounds is not None:
            limits = bounds
        for task in self.tasks:
            if bounds is None:
                rows.push_back(task.place)
            elif <size_t>task.place + 1 >= limits.size():
                raise IndexError(f"there are no bounds for request {task.place}")
            elif task.position < limits[task.place + 1] - limits[task.place]:
                rows.push_back(limits[task.place] + task.position)
            else:
                continue
            if not 0 <= rows.back() < target.rows:
                raise IndexError(f"there is a mask for row {rows.back()}, but logits has {target.rows} rows")
            tasks.push_back(task)
        with nogil:
            for i in range(tasks.size()):
                task = tasks[i]
                if task.flips or task.base == WHOLE:
                    write_row(self, task.base, differences + task.items, task.flips, scratch.data())
                    target.mask(rows[i], scratch.data(), self.words)
                else:
                    target.mask(rows[i], base_at(self, task.base), self.words)

    def expand(self, Masks masks not None, bitmask=None):
        """The masks as a bitmask: the first rows of the one that is given, or a new one."""
        cdef const int* differences = ints_of(masks.differences)
        cdef Py_buffer view
        cdef int row
        cdef size_t at = 0
        cdef Task* task
        list_tasks(self, masks, None)
        bitmask = np.empty((masks.rows, masks.words), np.int32) if bitmask is None else bitmask[:masks.rows]
        open_rows(bitmask, masks.words, &view)
        try:
            if view.shape[0] != masks.rows:
                raise ValueError(f"the masks need {masks.rows} rows, but the bitmask has {view.shape[0]}")
            for row in range(masks.rows):
                if at < self.tasks.size() and self.tasks[at].place == row:
                    task = &self.tasks[at]
                    write_row(self, task.base, differences + task.items, task.flips, row_at(&view, row))
                    at += 1
                else:
                    memset(row_at(&view, row), 255, 4 * self.words)
        finally:
            PyBuffer_Release(&view)
        return bitmask
