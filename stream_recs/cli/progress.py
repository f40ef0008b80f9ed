"""Progress bars and rejected rows, on standard error."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any, Self

from stream_recs.cli.output import note, printable
from stream_recs.logs.reader import Log
from stream_recs.logs.watcher import Watcher

_ROWS_SHOWN = 20


class Progress(Watcher):
    def __init__(self, verb: str, unit: str = " events") -> None:
        self._verb, self._unit = verb, unit
        self._bar: Any = None
        self._shown = 0
        self._not_shown: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_bar()
        for field, count in self._not_shown.most_common(5):
            note(f"... and {count:,} more rows rejected for: {field}")

    def reading(self, path: Path, done: int) -> None:
        self._show(f"Reading {path.name}", done, path.stat().st_size, "B")

    def read(self, log: Log) -> None:
        self._close_bar()
        if log.unused_columns:
            note(f"{log.path}: these columns are not used: {', '.join(log.unused_columns)}")

    def applying(self, path: Path, done: int, total: int) -> None:
        self._show(f"{self._verb} {path.name}", done, total, self._unit)
        if done == total:
            self._close_bar()

    def rejected(self, path: Path, line: int, cause: str) -> None:
        if self._shown < _ROWS_SHOWN:
            self._shown += 1
            note(f"{path}, line {line}: {cause}")
        else:
            self._not_shown[cause.partition(":")[0]] += 1

    def _show(self, label: str, done: int, total: int, unit: str) -> None:
        if self._bar is None:
            from tqdm import tqdm

            # In a log file, only a long run is worth a line now and then.
            pace: dict[str, Any] = {"leave": False} if sys.stderr.isatty() else {"delay": 10, "mininterval": 10}
            self._bar = tqdm(desc=printable(label), total=total, unit=unit, unit_scale=True, **pace)
        self._bar.update(done - self._bar.n)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
