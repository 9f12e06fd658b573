"""Columns of floats in temporary files, so that a large table takes little memory."""

import mmap
from array import array
from tempfile import TemporaryFile, gettempdir
from typing import IO

import numpy as np
from numpy.typing import NDArray

from svbrd.errors import InputError

MEMORY_ROWS = 2_000_000  # a column with no more than these stays in memory


class _Mapping(mmap.mmap):
    file: IO[bytes]


class ColumnWriter:
    """Collects a column piece by piece. With `on_disk`, a long one goes to a temporary file."""

    def __init__(self, on_disk: bool) -> None:
        self._on_disk, self._rows, self._held = on_disk, 0, array("d")
        self._file: IO[bytes] | None = None

    def write(self, start: int, values: NDArray[np.float64]) -> "ColumnWriter":
        """Put `values` at row `start`. Any rows that were left out before it are missing."""
        pieces = [np.full(start - self._rows, np.nan), np.ascontiguousarray(values)]
        self._rows = start + len(values)
        if not (self._on_disk and self._rows > MEMORY_ROWS):
            for piece in filter(len, pieces):
                self._held.frombytes(piece.data.cast("B"))
            return self
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115  # its arrays keep it open
            self._file.writelines([self._held, *(piece.data for piece in pieces)])
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Large data is kept in {gettempdir()} while it is worked on: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        self._held = array("d")
        return self

    def finish(self, rows: int) -> NDArray[np.float64]:
        self.write(rows, np.empty(0))
        return _mapped(self._file) if self._file else np.asarray(self._held)


def _mapped(file: IO[bytes]) -> NDArray[np.float64]:
    mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapping.file = file
    return np.ndarray(len(mapping) // 8, np.float64, mapping)


def remapped(values: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """A column that is on disk as a new array, whose pages leave memory with it; or else None."""
    base: object = values
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, _Mapping) and values.nbytes == len(base) and values.flags.contiguous:
        return _mapped(base.file)
    return None
