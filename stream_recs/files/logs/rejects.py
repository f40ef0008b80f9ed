"""The rows of a log that were rejected, and the file in which they can be corrected and replayed."""

import csv
import filecmp
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple
from weakref import finalize

from stream_recs.api.decoding import Undecodable
from stream_recs.files.formats.blocks import Block, TableBlock
from stream_recs.files.formats.layout import REJECT_COLUMNS
from stream_recs.files.output import as_text


class BadRow(NamedTuple):
    row: int  # among the log's rows of data, from 0
    line: int
    cause: str
    content: Sequence[str] | str  # its cells, or its JSON


class BadRows:
    """A log's rejected rows. They are kept on disk, since a wrong column can make millions."""

    def __init__(self) -> None:
        self._spool = tempfile.SpooledTemporaryFile(1 << 20, "w+")  # noqa: SIM115
        finalize(self, self._spool.close)
        self._count = 0
        self._names: list[str] = []
        self._separator = ","

    def __len__(self) -> int:
        return self._count

    def add(self, block: Block, causes: Mapping[int, str], first_row: int) -> None:
        if not causes:
            return
        contents: Iterable[list[str] | str]
        if isinstance(block, TableBlock):
            self._names = block.names
            self._separator = block.separator
            contents = block.cells(list(causes))
        else:
            contents = (_json_line(block.records[at], block.lines[at], cause) for at, cause in causes.items())
        rows = [
            BadRow(first_row + at, block.lines[at], cause, content)
            for (at, cause), content in zip(causes.items(), contents, strict=True)
        ]
        print(json.dumps(rows), file=self._spool)
        self._count += len(causes)

    def since(self, row: int = 0) -> Iterator[BadRow]:
        self._spool.seek(0)
        bad_rows = (BadRow(*fields) for line in self._spool for fields in json.loads(line))
        return (bad for bad in bad_rows if bad.row >= row)

    def save(self, log: Path, where: Path, encoding: str, since: int = 0) -> Path:
        """Writes to `where`, or beside it if that has other content. In a folder, the file is named after the log."""
        suffix = ".csv" if self._names else ".ndjson"
        path = where / f"{log.name.partition('.')[0]}.rejects{suffix}" if where.is_dir() else where
        with tempfile.NamedTemporaryFile("w", encoding=encoding, errors="backslashreplace", newline="") as new:
            self._write(new, self.since(since))
            new.flush()
            for number in count(1):
                free = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
                if not free.exists() or not free.stat().st_size:
                    free.touch(0o600)
                    if free.is_file():
                        free.chmod(0o600)  # it holds users' events
                    shutil.copyfile(new.name, free)
                    break
                if filecmp.cmp(new.name, free, shallow=False):
                    break
        return free

    def _write(self, file: IO[str], rows: Iterable[BadRow]) -> None:
        if not self._names:
            file.writelines(f"{bad.content}\n" for bad in rows)
            return
        writer = csv.writer(file, delimiter=self._separator if len(self._separator) == 1 else ",", lineterminator="\n")
        writer.writerow(map(as_text, [*REJECT_COLUMNS, *self._names]))
        writer.writerows([bad.line, *map(as_text, [bad.cause, *bad.content])] for bad in rows)


def _json_line(record: object, line: int, cause: str) -> str:
    """A record as JSON, with its line and cause as the first two keys. Broken JSON is otherwise kept as it is."""
    marks = dict(zip(REJECT_COLUMNS, (line, cause), strict=True))
    if isinstance(record, dict):
        return json.dumps(marks | record | marks, ensure_ascii=False)
    text = record.text.strip() if isinstance(record, Undecodable) else json.dumps(record, ensure_ascii=False)
    return f"{json.dumps(marks)[:-1]}, {text[1:] if text.startswith('{') else text}"
