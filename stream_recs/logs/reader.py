"""Reads a log file, whole, into valid events and the rows that are not."""

import gzip
import io
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import LogError
from stream_recs.events import Checked, Events, check_columns
from stream_recs.events.decoding import decode_lines
from stream_recs.events.fields import is_absent
from stream_recs.events.validation import as_objects
from stream_recs.logs.tabular import Chunk, Layout, field_named, find_layout, read_rows

MAX_LINE = 1 << 20
_LINES_PER_CHUNK = 50_000
HEAD_LINES = 50
_QUIET_SECONDS = 0.5  # a last line with no newline is whole if its file has not grown for this long


@dataclass(frozen=True, slots=True)
class BadRow:
    row: int  # among the file's rows of data, from 0
    line: int
    cause: str


@dataclass(frozen=True, slots=True)
class Log:
    path: Path
    events: Events  # in the file's order; those without a time have none yet
    lines: Array  # where each of them starts
    bad_rows: list[BadRow]
    unused_columns: list[str]

    @property
    def rows(self) -> int:
        return len(self.events) + len(self.bad_rows)


def read_log(path: Path, types: Collection[str], progress: Callable[[int], object] = lambda _: None) -> Log:
    """`progress` is told how many of the file's bytes have been read."""
    try:
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            text = io.TextIOWrapper(source, "utf-8-sig", newline="")
            head = list(islice(lines := _whole_lines(text, path), HEAD_LINES))
            batches, good_lines, bad_rows, rows, layout = [], [], [], 0, layout_of(head)
            for checked, numbers in check_lines(chain(head, lines), 1, layout, types):
                batches.append(checked.events)
                good_lines.append(np.array(numbers, np.int64)[checked.places])
                bad_rows += [BadRow(rows + at, numbers[at], cause) for at, cause in checked.rejected.items()]
                rows += len(numbers)
                if file.seekable():
                    progress(file.tell())
    except UnicodeDecodeError:
        raise LogError(f"{path}: is not UTF-8 text; save it as CSV or NDJSON in UTF-8") from None
    except EOFError:
        raise LogError(f"{path}: is truncated: its compressed data ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise LogError(f"{path}: is damaged: {error}") from None
    except OSError as error:
        raise LogError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise LogError(f"{path}: {error}") from None
    if not rows:
        raise LogError(f"{path}: is empty: it has no rows of events")
    return Log(path, Events.join(batches), np.concatenate(good_lines), bad_rows, layout.unused if layout else [])


def time_order(times: Array) -> Array:
    """Equal times keep the file's order, or its reverse if the file runs newest first."""
    if len(times) and times[0] > times[-1] and (times[1:] <= times[:-1]).all():
        return np.arange(len(times))[::-1]
    return np.argsort(times, kind="stable")


def _whole_lines(text: io.TextIOWrapper, path: Path) -> Iterator[str]:
    while line := text.readline(MAX_LINE):
        if line[-1] not in "\r\n":
            if len(line) == MAX_LINE:
                raise ValueError(f"has a line of more than {MAX_LINE:,} characters; JSON must have one event per line")
            if path.is_file():
                time.sleep(min(max(path.stat().st_mtime + _QUIET_SECONDS - time.time(), 0), _QUIET_SECONDS))
                if text.read(1):
                    return  # it is still being written, and the next replay will take it
        yield line


def layout_of(head: Sequence[str]) -> Layout | None:
    """How a log that starts with these lines is laid out, or None if it is NDJSON."""
    filled = [line.strip() for line in head if line.strip()]
    if 2 * sum(line.startswith("{") and line != "{" for line in filled) >= len(filled) and filled[:1] != ["["]:
        return None
    return find_layout(head)


def check_lines(
    lines: Iterator[str], first: int, layout: Layout | None, types: Collection[str]
) -> Iterator[tuple[Checked, Sequence[int]]]:
    """Chunk by chunk, the events and the line of each row. `first` is the number of the first of the `lines`."""
    if layout:
        header = max(layout.skipped + 1 - first, 0)
        chunks = read_rows(islice(lines, header, None), layout, first + header, _LINES_PER_CHUNK)
    else:
        chunks = _json_chunks(lines, first)
    for chunk in chunks:
        yield check_columns(_typed(chunk), len(chunk.lines), types, chunk.rejected), chunk.lines


def _json_chunks(lines: Iterator[str], first: int) -> Iterator[Chunk]:
    filled = ((number, line) for number, line in enumerate(lines, first) if line.strip())
    while block := list(islice(filled, _LINES_PER_CHUNK)):
        objects, rejected = as_objects(decode_lines(line for _, line in block))
        columns: dict[str, list[object]] = {}
        for key in dict.fromkeys(chain.from_iterable(objects)):
            if field := field_named(key):
                values = [record.get(key) for record in objects]
                columns[field] = _either(columns[field], values, key == field) if field in columns else values
        yield Chunk(dict(columns), [number for number, _ in block], rejected)


def _either(found: list[object], values: list[object], preferred: bool) -> list[object]:
    first, second = (values, found) if preferred else (found, values)
    return [other if one is None else one for one, other in zip(first, second, strict=True)]


def _typed(chunk: Chunk) -> dict[str, Sequence[object]]:
    """A row with a rating and no type is a `rate`."""
    if "value" not in chunk.columns:
        return chunk.columns
    if "type" not in chunk.columns:
        return chunk.columns | {"type": ["rate"] * len(chunk.lines)}
    rows = zip(chunk.columns["type"], chunk.columns["value"], strict=True)
    return chunk.columns | {
        "type": ["rate" if is_absent(kind) and not is_absent(value) else kind for kind, value in rows]
    }
