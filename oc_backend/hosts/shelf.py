"""A private folder in which the processes of one server leave costly constraints for each other.

An API server compiles a constraint to validate it, and the engine then needs the same one. The first process to learn
that the server is ours makes the folder, and the others inherit its name. What is read from it is unpickled, so a
process uses it only if nobody but its own user could have written there.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from oc_backend import __version__
from oc_backend.compiling.sources import Source
from oc_backend.limits import Limits

_FOLDER = "OC_COMPILED_FOLDER"


@cache
def make_folder() -> TemporaryDirectory[str] | None:
    """Call this before the server starts its other processes. The folder goes when this process ends."""
    with suppress(OSError):
        if _FOLDER not in os.environ:
            folder = TemporaryDirectory(prefix="oc-compiled-", ignore_cleanup_errors=True)
            os.environ[_FOLDER] = folder.name
            return folder
    return None


def find_shelf() -> Shelf | None:
    return Shelf(os.environ[_FOLDER]) if _FOLDER in os.environ else None


class Shelf:
    """Whatever goes wrong here only means that a constraint is compiled again."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def _path(self, source: Source, limits: Limits) -> str:
        return f"{self._folder}/{sha256(ascii((__version__, source.key(), limits)).encode()).hexdigest()}"

    def _is_private(self) -> bool:
        """The name may have come from another machine, where anyone could make such a folder."""
        found = os.lstat(self._folder)
        return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077

    def get(self, source: Source, limits: Limits) -> bytes | None:
        with suppress(OSError), open(self._path(source, limits), "rb") as file:
            if os.fstat(file.fileno()).st_uid == os.geteuid() and self._is_private():
                return file.read()
        return None

    def put(self, source: Source, limits: Limits, lowered: bytes) -> None:
        """The oldest files make room for it, within `cache_bytes`."""
        with suppress(OSError):
            if len(lowered) > limits.cache_bytes or not self._is_private():
                return
            self._trim(limits.cache_bytes - len(lowered))
            with NamedTemporaryFile(dir=self._folder) as file:  # Nobody may see half of it.
                file.write(lowered)
                file.flush()
                os.link(file.name, self._path(source, limits))

    def _trim(self, room: int) -> None:
        files = []
        for path in Path(self._folder).iterdir():
            with suppress(FileNotFoundError):  # Another process is trimming too.
                files.append((path.stat(), path))
        for found, path in sorted(files, key=lambda each: -each[0].st_mtime_ns):
            room -= found.st_size
            if room < 0:
                path.unlink(missing_ok=True)
