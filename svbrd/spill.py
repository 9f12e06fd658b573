"""Columns of floats in temporary files, so that a large table takes little memory."""

import mmap
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np
from numpy.typing import NDArray

from svbrd.errors import InputError

MEMORY_ROWS = 2_000_000  # a column with no more than these stays in memory


class _Mapping(mmap.mmap):
    file: "SpooledTemporaryFile[bytes]"


class ColumnWriter:
    """Collects a column piece by piece. With `on_disk`, a long one goes to a temporary file."""

    def __init__(self, on_disk: bool) -> None:
        self._most = 8 * MEMORY_ROWS * on_disk  # bytes; 0 is no limit
        self._file = SpooledTemporaryFile(self._most)  # noqa: SIM115  # its arrays keep it open

    def write(self, start: int, values: NDArray[np.float64]) -> "ColumnWriter":
        """Put `values` at row `start`. Any rows that were left out before it are missing."""
        try:
            self._file.write(np.full(start - self._file.tell() // 8, np.nan).data)
            self._file.write(np.ascontiguousarray(values).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Large data is kept in {gettempdir()} while it is worked on: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        return self

    def finish(self, rows: int) -> NDArray[np.float64]:
        self.write(rows, np.empty(0))
        if 0 < self._most < 8 * rows:
            return _mapped(self._file)
        with self._file as file:
            file.seek(0)
            file.readinto((values := np.empty(rows)).data)
        return values


def _mapped(file: "SpooledTemporaryFile[bytes]") -> NDArray[np.float64]:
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
