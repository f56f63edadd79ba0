"""Reads bytes in place of tokens, so it needs no vocabulary."""

cimport cython
from libc.stdint cimport uint8_t

from oc_backend.core.masking.lookahead cimport is_live
from oc_backend.core.masking.probing cimport allowed_bytes, explain, forced_bytes
from oc_backend.core.masking.program cimport Program
from oc_backend.core.masking.reader cimport ANY_ROLE, Reader, begin_step, save, unwind
from oc_backend.support.locks cimport acquire


@cython.final
@cython.trashcan(True)
cdef class Checkpoint:
    """A place in a text: its last chunk, and the place before that."""

    cdef Checkpoint before
    cdef bytes chunk
    cdef size_t depth


cdef bytes as_bytes(chunk):
    return chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else bytes(memoryview(chunk))


@cython.final
cdef class Recognizer:
    """Follows one text, chunk by chunk. Get one from `Constraint.recognizer()`."""

    cdef Reader reader  # it has one save point for each chunk
    cdef Checkpoint place
    cdef bint busy

    def __cinit__(self, Program program not None):
        self.reader = Reader(program)
        self.place = Checkpoint()

    cdef int enter(self) except -1:
        if self.busy:
            raise RuntimeError("the recognizer is in use on another thread")
        if self.reader.program.tables.abandoned:
            raise RuntimeError("the process was forked while its constraint was in use; get a new recognizer")
        self.busy = True
        return 0

    cdef str read(self, bytes chunk):
        cdef const uint8_t* data = chunk
        cdef size_t count = self.reader.saved.size(), length = len(chunk), i
        cdef str status = "rejected"
        acquire(&self.reader.program.lock)
        try:
            save(self.reader)
            for i in range(length):  # However long the chunk, each byte is a step of its own.
                begin_step(self.reader)
                if not self.reader.read(data + i, 1, ANY_ROLE):
                    return status
            begin_step(self.reader)
            if is_live(self.reader):
                status = "accepting" if self.reader.accepts() else "live"
            return status
        finally:
            if status == "rejected":
                unwind(self.reader, count)
            self.reader.program.charge()
            self.reader.program.lock.unlock()

    def advance(self, chunk):
        """Read bytes or text: "live", "accepting", or "rejected". A rejection or a LimitError changes nothing."""
        cdef Checkpoint place = Checkpoint()
        place.chunk = as_bytes(chunk)
        self.enter()
        try:
            status = self.read(place.chunk)
            if status != "rejected":
                place.before, place.depth = self.place, self.place.depth + 1
                self.place = place
            return status
        finally:
            self.busy = False

    def checkpoint(self):
        return self.place

    def restore(self, Checkpoint checkpoint not None):
        """Go to any checkpoint of this recognizer, behind, ahead or on another branch."""
        cdef Checkpoint ours = self.place, theirs = checkpoint
        chunks = []
        while ours is not theirs:
            if ours.depth > theirs.depth:
                ours = ours.before
            elif theirs.before is None:
                raise ValueError("the checkpoint belongs to another recognizer")
            else:
                chunks.append(theirs.chunk)
                theirs = theirs.before
        self.enter()
        try:
            unwind(self.reader, ours.depth)
            for chunk in reversed(chunks):
                self.read(chunk)
            self.place = checkpoint
        finally:
            self.busy = False

    def allowed_bytes(self):
        """Each byte that may come next."""
        self.enter()
        try:
            return allowed_bytes(self.reader, 256)
        finally:
            self.busy = False

    def forced_bytes(self):
        """What every completion starts with, up to a mebibyte."""
        self.enter()
        try:
            return forced_bytes(self.reader)
        finally:
            self.busy = False

    def explain(self, chunk=None):
        """Why the chunk would be rejected, or without one why the text cannot end here; None if it would not."""
        chunk = None if chunk is None else as_bytes(chunk)
        self.enter()
        try:
            return explain(self.reader, chunk)
        finally:
            self.busy = False
