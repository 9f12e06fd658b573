"""Opening a file: size limits, decompression and decoding. The limits are above anything real."""

import bz2
import gzip
import io
import lzma
import os
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from svbrd.errors import InputError

MB = 1_000_000
TABLE_BYTES = 8_000 * MB  # text, Parquet, JSON lines, XML; all of NGSIM in one CSV is under 2 GB
WHOLE_BYTES = 1_000 * MB  # a JSON document, and a workbook or compressed file once unpacked
SMALL_TABLE_BYTES = 200 * MB  # labels and boxes
COLUMNS = 2_000
CELLS = 1_000_000_000  # of Parquet and JSON, which can hold far more values than bytes
PIECE_CELLS = 100_000_000  # of one JSON item, or of the rectangle that a sheet's cells span
JSON_DEPTH = 200  # the parser's own limit
HEAD = 1 << 18  # bytes or characters that are enough to tell a format and find a header

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ", "\u200b\u2060\ufeff")
_NOT_TEXT = "It is not text in UTF-8, UTF-16 or Windows-1252, nor another format that svbrd reads."


class NotTracks(InputError):
    """A file that holds no trajectories at all. In a folder it is passed over."""


class NoRows(NotTracks):
    """A table without vehicles, as a video of an empty road gives."""


@contextmanager
def naming(what: Path | str) -> Iterator[None]:
    """Put a file's name before the message of any mistake that is found in it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{what}: {error}") from error.__cause__


def check_size(size: int, limit: int, what: str = "It") -> None:
    if size > limit:
        raise InputError(
            f"{what} is over the limit of {limit / MB:,.0f} MB. Split it into several files."
        )


def check_shape(rows: int, columns: int, cells: int = CELLS) -> None:
    if columns > COLUMNS:
        raise InputError(f"It has {columns:,} columns, over the limit of {COLUMNS:,}.")
    if rows * columns > cells:
        raise InputError(
            f"It has {rows:,} rows of {columns:,} columns, over the limit of {cells:,} values. "
            "Split it into several files."
        )


def unpacked_name(path: Path) -> Path:
    """The path without the suffix of its compression, if it has one."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def plain_text(text: str) -> str:
    """Text trimmed, with one form for what looks alike: accents, no-break and zero-width spaces."""
    return unicodedata.normalize("NFC", text.translate(_SPACES)).strip()


def stem_of(path: Path) -> str:
    """A file's name without its suffix, and without what `svbrd extract` puts before that."""
    stem = plain_text(os.fsencode(unpacked_name(path).stem).decode(errors="replace"))
    return stem.removesuffix(".tracks").removesuffix(".summaries")


def encoding_of(data: bytes) -> str:
    """The codec that reads `data`: UTF-8, UTF-16 or UTF-32 with its mark, or Windows-1252."""
    from charset_normalizer import from_bytes

    # Given more code pages or a longer look at the text, it judges by how much that resembles
    # prose, and then takes a short table's "Citroën" for Baltic, or its "€5" in UTF-8 for Windows.
    candidates = ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = from_bytes(data, steps=1, chunk_size=1, threshold=99, cp_isolation=candidates).best()
    if match is None:
        raise NotTracks(_NOT_TEXT)
    return match.encoding.replace("utf_8", "utf_8_sig")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A file, decompressed if it is named .gz, .bz2 or .xz."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"It cannot be read to its end: {error}") from error


@contextmanager
def open_text(path: Path, limit: int = TABLE_BYTES) -> Iterator[TextIO]:
    """A file as text with its own line ends, if it has at most `limit` bytes when unpacked."""
    limit = limit if unpacked_name(path) == path else min(limit, WHOLE_BYTES)
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding_of(_beyond_ascii(file, limit)), newline="")
        text.seek(0)
        try:
            yield text
        except UnicodeError as error:
            raise InputError("Its text is cut off or mixes encodings. Save it as UTF-8.") from error


def _beyond_ascii(file: BinaryIO, limit: int) -> bytes:
    """The first block that is not plain ASCII, which may be far down. It also checks the size."""
    sample = bytearray()
    while block := file.read(HEAD):
        check_size(file.tell(), limit, "Unpacked, it")
        if not block.isascii() and (not sample or sample[-1] > 127):  # ends inside a character
            sample += block
    return bytes(sample)
