"""Opening a file: its format and compression are told by its content, never by its name."""

import io
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from stream_recs.api.errors import LogError
from stream_recs.api.mapping import FormatOptions
from stream_recs.api.progress import Progress
from stream_recs.files.formats import json_text
from stream_recs.files.formats.baskets import basket_blocks
from stream_recs.files.formats.blocks import Block
from stream_recs.files.formats.layout import HEAD_LINES, find_layout
from stream_recs.files.formats.separated import table_blocks
from stream_recs.files.formats.tables import Frame, parquet_blocks

T = TypeVar("T")
Source = Path | Frame
STANDARD_INPUT = Path("standard input")
_FRAME = Path("the data frame")
MAX_LINE = 64 << 20
_BLOCK_CHARACTERS = 4 << 20
_HEAD_CHARACTERS = 1 << 20
_QUIET_SECONDS = 0.5  # a last line with no newline is whole if its file has not grown for this long
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SUFFIXES = re.compile(r"(?i)|\.(csv|tsv|tab|txt|dat|data|log|json|jsonl|ndjson|parquet|inter|item|gz|zst|xlsx?|\d+)")
_NOT_DATA = re.compile(r"(?i)(^|/)[._]|(^|/)(readme|licen[cs]e)[^/]*$|\.rejects[-.][^/]*$")


@contextmanager
def faults_of(name: object) -> Iterator[None]:
    """Turns whatever goes wrong in reading into one line that names the file."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "such").upper().removesuffix("-SIG")
        raise LogError(
            f"{name}: is not {encoding} text: save it as UTF-8, or name its own, such as --encoding cp1252 or utf-16"
        ) from None
    except (OSError, pa.ArrowException) as error:
        cut = "truncated" in str(error).lower() or "magic bytes not found" in str(error)
        cause = getattr(error, "strerror", None) or ("is truncated: it ends early" if cut else f"is damaged: {error}")
        raise LogError(f"{name}: {cause.splitlines()[0]}") from None
    except ValueError as error:
        raise LogError(f"{name}: {error}") from None


def sources_of(given: Iterable[Any]) -> list[Source]:
    """From what a Python caller gave: paths and data frames."""
    return [Path(one) if isinstance(one, str | os.PathLike) else Frame(one) for one in given]


def each_file(sources: Sequence[Source], read: Callable[[Path, Source], T]) -> Iterator[tuple[Path, T]]:
    """Reads files, the files in folders, `-` for standard input, and frames. `read` also gets a name to show."""

    def one(source: Source) -> tuple[Path, T]:
        with _rereadable(source) as (name, file), faults_of(name):
            return name, read(name, file)

    return map(one, [file for source in sources for file in _files_in(source)])


@contextmanager
def _rereadable(path: Source) -> Iterator[tuple[Path, Source]]:
    """What to call the source, and a file that holds it."""
    if isinstance(path, Frame):
        yield _FRAME, path
        return
    if str(path) != "-" and (path.is_file() or not path.exists()):
        yield path, path
        return
    name = STANDARD_INPUT if str(path) == "-" else path
    with tempfile.NamedTemporaryFile(prefix="stream-recs-") as copy:
        with (
            faults_of(name),
            open(sys.stdin.fileno(), "rb", closefd=False) if name is STANDARD_INPUT else path.open("rb") as pipe,
        ):
            shutil.copyfileobj(pipe, copy)
            copy.flush()
        os.utime(copy.name, (0, 0))  # it has stopped growing
        yield name, Path(copy.name)


def _files_in(path: Source) -> Sequence[Source]:
    """A file, or the data files in and below a folder, with numbers in their names in order."""
    if isinstance(path, Frame) or not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if file.is_file()
        and _SUFFIXES.fullmatch(file.suffix)
        and not _NOT_DATA.search(file.relative_to(path).as_posix())
        and file.stat().st_size
    ]
    if not found:
        raise LogError(f"{path}: is a folder with no data files in it")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(30), str(file)))


def read_blocks(path: Source, options: FormatOptions, known: Collection[str], progress: Progress) -> Iterator[Block]:
    """Reads a file, block by block.

    `known` holds the plain names that a header may have. `progress` is told how many bytes are read, of how many.
    """
    if isinstance(path, Frame):
        yield from path.blocks()
        return
    with path.open("rb") as file, ExitStack() as closing:
        start = file.peek(4)
        size = path.stat().st_size
        if start.startswith(_WORKBOOKS):
            raise ValueError("is a workbook or a ZIP archive: save the sheet as CSV, or unpack the archive")
        compression = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
        if start.startswith(b"PAR1"):
            blocks: Iterator[Block] = parquet_blocks(file)
        else:
            stream = pa.input_stream(file, compression) if compression else file
            text = closing.enter_context(io.TextIOWrapper(stream, options.encoding))
            blocks = text_blocks(_texts(text, path), options, known)
        for block in blocks:
            yield block
            progress(size if file.closed else file.tell(), size)


def text_blocks(
    texts: Iterable[str], options: FormatOptions, known: Collection[str], *, live: bool = False
) -> Iterator[Block]:
    """Finds the format of a text from its start, and reads it block by block.

    Each of the `texts` is whole lines, but for the last and for a JSON array on one line.
    """
    texts = iter(texts)
    start = ""
    head: list[str] = []
    for text in texts:
        start = (start + text).removeprefix("\ufeff")
        head = start.split("\n", HEAD_LINES)[:HEAD_LINES]
        if start.strip() and (
            len(head) == HEAD_LINES or len(start) > _HEAD_CHARACTERS or (live and _shows(head, options, known))
        ):
            break
    if not start.strip():
        return iter(())
    if "\0" in start[:100] and start.count("\0", 0, 100) > 5:
        raise UnicodeDecodeError(options.encoding, b"", 0, 0, "")
    if start.lstrip().startswith(("<?xml", "<rss", "<feed")):
        raise ValueError("is XML: export it as CSV, tab-separated text or JSON")
    if getattr(options, "baskets", None):
        return basket_blocks(chain([start], texts), options.separator)
    if json_text.is_lines(head):
        return json_text.line_blocks(chain([start], texts))
    if json_text.is_document(head):
        return json_text.document_blocks(chain([start], texts))
    return table_blocks(chain([start], texts), find_layout(head, options, known), live=live)


def _shows(head: list[str], options: FormatOptions, known: Collection[str]) -> bool:
    """Whether the first lines of a pipe show its format, so that there is no need to wait for more."""
    return json_text.is_lines(head) or len(find_layout(head, options, known).names) > 1


def _texts(text: io.TextIOWrapper, path: Path) -> Iterator[str]:
    """A file's text in pieces of whole lines. A JSON array is cut anywhere, since it may be all on one line."""
    is_array = None
    while block := text.read(_BLOCK_CHARACTERS):
        if is_array is None:
            is_array = block.lstrip("\ufeff \n").startswith("[{")
        if not is_array and not block.endswith("\n"):
            rest = text.readline(MAX_LINE)
            block += rest
            if len(rest) == MAX_LINE:
                raise ValueError(f"has a line of more than {MAX_LINE >> 20} MiB")
            if not block.endswith("\n") and _is_growing(path, text):
                yield block[: block.rfind("\n") + 1]  # the next replay will take the last line
                return
        yield block


def _is_growing(path: Path, text: io.TextIOWrapper) -> bool:
    time.sleep(min(max(path.stat().st_mtime + _QUIET_SECONDS - time.time(), 0), _QUIET_SECONDS))
    return bool(text.read(1))
