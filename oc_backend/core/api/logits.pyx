"""Checks the arguments of `apply_bitmask`, and masks logits that are in host memory.

Logits are handled as bit patterns, so one loop serves both 16-bit formats. Real masks are mostly long runs of ones or
of zeros: a chunk of all ones is never touched, a chunk of all zeros is filled, and in the rest only the cache lines
that hold a denied token are blended.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.number cimport PyIndex_Check
from libc.stdint cimport uint16_t, uintptr_t
from libcpp.vector cimport vector

import sys

cdef extern from *:
    ctypedef void simd_void "OC_SIMD void"
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

ctypedef fused cell:
    uint16_t
    uint32_t

cdef enum:
    CHUNK = 32  # mask words that are classified together
    LINE = 64  # bytes of logits that are blended together: one cache line
    LANES = 16
    BATCH = 512  # lines that are listed before they are blended
    AHEAD = 16  # lines between the one prefetched and the one blended
    SKIP = -1

cdef uint32_t ALL = 0xFFFFFFFFU
cdef dict MINUS_INFINITY = {"float16": 0xFC00, "bfloat16": 0xFF80, "float32": 0xFF800000}
cdef dict BUFFER_DTYPES = {(b"e", 2): "float16", (b"f", 4): "float32", (b"i", 4): "int32", (b"l", 4): "int32"}
cdef dict TENSOR_DTYPES = {}


cdef inline void fill(cell* logits, Py_ssize_t count, cell denied) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        logits[i] = denied


cdef inline void blend(cell* logits, uint32_t bits, cell denied, const cell* bit) noexcept nogil:
    """Masks one line of logits without a branch: each lane tests its own bit."""
    cdef Py_ssize_t i, half
    cdef cell piece, deny
    for half in range(<Py_ssize_t>(4 // sizeof(cell))):
        piece = <cell>(bits >> (half * LANES))
        for i in range(LANES):
            deny = -<cell>(<cell>(piece & bit[i]) == 0)
            logits[i] = (logits[i] & ~deny) | (denied & deny)
        logits += LANES


cdef inline uint32_t line_bits(const uint32_t* mask, size_t line, size_t length) noexcept nogil:
    """The bits for one line of `length` logits, which is 16 or 32."""
    return mask[line] if length == 32 else (<const uint16_t*>mask)[line]


cdef simd_void mask_row(
    cell* logits, Py_ssize_t width, const uint32_t* mask, Py_ssize_t words, cell denied
) noexcept nogil:
    cdef Py_ssize_t length = LINE // sizeof(cell), covered = min(width, words * 32), at, i, line, count = 0
    cdef Py_ssize_t chunks = covered // (CHUNK * 32), per_chunk = CHUNK * 32 // length
    cdef uint32_t every, some, allowed = ALL >> (32 - length)
    cdef uint32_t mixed[BATCH + 2 * CHUNK + AHEAD]
    cdef cell bit[LANES]
    for i in range(LANES):
        bit[i] = 1 << i
    for at in range(chunks):
        every, some = ALL, 0
        for i in range(CHUNK):
            every &= mask[at * CHUNK + i]
            some |= mask[at * CHUNK + i]
        if some == 0:
            fill(logits + at * CHUNK * 32, CHUNK * 32, denied)
        elif every != ALL:
            # Listing the lines avoids a branch for each, which no predictor could learn, and tells what to prefetch.
            for i in range(per_chunk):
                line = at * per_chunk + i
                mixed[count] = line
                count += line_bits(mask, line, length) != allowed
        if count >= BATCH or at == chunks - 1:
            for i in range(AHEAD):
                mixed[count + i] = 0
            for i in range(count):
                prefetch(logits + mixed[i + AHEAD] * length)
                blend(logits + mixed[i] * length, line_bits(mask, mixed[i], length), denied, &bit[0])
            count = 0
    for line in range(chunks * per_chunk, covered // length):
        blend(logits + line * length, line_bits(mask, line, length), denied, &bit[0])
    for i in range(covered - covered % length, covered):
        if not (mask[i >> 5] >> (i & 31)) & 1:
            logits[i] = denied
    fill(logits + covered, width - covered, denied)


cdef bint is_tensor(value) except -1:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


cdef str dtype_of(tensor):
    dtype = tensor.dtype
    name = TENSOR_DTYPES.get(dtype)
    if name is None:
        name = TENSOR_DTYPES[dtype] = str(dtype).removeprefix("torch.")
    return name


@cython.final
cdef class Matrix:
    """A two-dimensional array or tensor whose rows are each contiguous. It keeps its source alive."""

    def __cinit__(self, str name, source, dtypes):
        cdef Py_ssize_t step
        cdef bint tensor = is_tensor(source)
        self.source = source
        if tensor:
            self.dtype = dtype_of(source)
            shape = source.shape
        elif PyObject_CheckBuffer(source):
            PyObject_GetBuffer(memoryview(source), &self.buffer, PyBUF_RECORDS_RO)
            self.dtype = BUFFER_DTYPES.get(((<bytes>self.buffer.format).removeprefix(b"<"), self.buffer.itemsize))
            shape = [self.buffer.shape[axis] for axis in range(self.buffer.ndim)]
        else:
            raise TypeError(f"{name} must be a NumPy array or a torch tensor, not {type(source).__name__}")
        if self.dtype not in dtypes:
            found = getattr(source, "dtype", type(source).__name__)
            raise TypeError(f"{name} must be aligned {' or '.join(dtypes)}, not {found}")
        if len(shape) != 2:
            raise ValueError(f"{name} must have two dimensions, rows and columns, not the shape {tuple(shape)}")
        self.rows, self.columns = shape
        if tensor:
            self.on_host = source.is_cpu
            self.itemsize = source.element_size()
            self.stride, step = source.stride()
            self.stride *= self.itemsize
            step *= self.itemsize
            self.data = <char*><uintptr_t>source.data_ptr() if self.on_host else NULL
        else:
            self.on_host = True
            self.itemsize = self.buffer.itemsize
            self.stride, step = self.buffer.strides[0], self.buffer.strides[1]
            self.data = <char*>self.buffer.buf
        if self.rows == 0 or self.columns == 0:
            return
        if self.columns > 1 and step != self.itemsize:
            raise ValueError(f"each row of {name} must be contiguous, but its columns are {step} bytes apart")
        if self.on_host and (self.data == NULL or (<uintptr_t>self.data | <uintptr_t>self.stride) % self.itemsize):
            raise ValueError(f"the memory of {name} is missing or not aligned")

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)

    cdef void mask(self, Py_ssize_t row, const uint32_t* mask, Py_ssize_t words) noexcept nogil:
        """Masks one row of logits that are in host memory."""
        if not self.columns:
            return
        if self.itemsize == 2:
            mask_row[uint16_t](<uint16_t*>(self.data + row * self.stride), self.columns, mask, words, self.denied)
        else:
            mask_row[uint32_t](<uint32_t*>(self.data + row * self.stride), self.columns, mask, words, self.denied)


cdef Matrix open_logits(logits):
    cdef Matrix matrix = Matrix("logits", logits, MINUS_INFINITY)
    if matrix.buffer.readonly:
        raise ValueError("logits is read-only, and is masked in place")
    if matrix.rows > 1 and abs(matrix.stride) < matrix.columns * matrix.itemsize:
        raise ValueError("the rows of logits overlap in memory; copy it first")
    matrix.denied = MINUS_INFINITY[matrix.dtype]
    return matrix


def check_logits(logits):
    """Raises unless they can be masked in place."""
    open_logits(logits)


cdef Py_ssize_t read_rows(
    vector[Py_ssize_t]& found, str name, rows, Py_ssize_t limit, str owner, bint on_host
) except -1:
    """Checks row numbers and counts them. They go into `found`, unless reading them would wait for a device."""
    cdef bint may_skip = is_tensor(rows)
    if may_skip:
        if dtype_of(rows) not in ("int32", "int64") or rows.dim() != 1:
            raise TypeError(f"{name} must be one dimension of int32 or int64, not {tuple(rows.shape)} of {rows.dtype}")
        if not on_host and not rows.is_cpu:
            return len(rows)
    if hasattr(rows, "tolist"):
        rows = rows.tolist()
    if not isinstance(rows, (list, tuple, range)):
        raise TypeError(f"{name} must be a list, array or tensor of row numbers, not {type(rows).__name__}")
    for row in rows:
        if isinstance(row, bool) or not PyIndex_Check(row):
            raise TypeError(f"{name} must hold integers, not {type(row).__name__}")
        if not (0 <= row < limit or may_skip and row == SKIP):
            raise IndexError(f"{name} holds {row}, but {owner} has {limit} rows")
        found.push_back(row)
    return found.size()


@cython.final
cdef class Masking:
    """One checked call of `apply_bitmask`: `count` pairs of a logits row and a bitmask row."""

    cdef Matrix logits, bitmask
    cdef vector[Py_ssize_t] rows, mask_rows
    cdef readonly Py_ssize_t count
    cdef readonly bint on_host

    def __cinit__(self, logits, bitmask, rows, mask_rows):
        cdef Matrix target = open_logits(logits), source = Matrix("bitmask", bitmask, ("int32",))
        self.logits, self.bitmask, self.on_host = target, source, target.on_host
        if target.on_host and not source.on_host:
            raise ValueError(f"logits is on the CPU, but bitmask is on {bitmask.device}")
        if source.columns == 0:
            raise ValueError("bitmask has no columns, so it would allow no token")
        if rows is None:
            rows = range(target.rows)
        self.count = read_rows(self.rows, "rows", rows, target.rows, "logits", self.on_host)
        name, mask_rows = ("rows", rows) if mask_rows is None else ("mask_rows", mask_rows)
        count = read_rows(self.mask_rows, name, mask_rows, source.rows, "bitmask", self.on_host)
        if count != self.count:
            raise ValueError(f"mask_rows has {count} entries for {self.count} rows of logits")

    def repeats_a_row(self):
        """Whether a logits row is known to be masked twice."""
        rows = [row for row in self.rows if row != SKIP]
        return len(set(rows)) < len(rows)

    def run(self):
        """Masks the logits, without the GIL."""
        cdef Py_ssize_t i
        cdef const uint32_t* mask
        if not self.on_host:
            raise ValueError("logits is not in host memory")
        with nogil:
            for i in range(self.count):
                if self.rows[i] != SKIP and self.mask_rows[i] != SKIP:
                    mask = <const uint32_t*>(self.bitmask.data + self.mask_rows[i] * self.bitmask.stride)
                    self.logits.mask(self.rows[i], mask, self.bitmask.columns)
