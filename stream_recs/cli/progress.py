"""Progress bars and rejected rows, on standard error."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from stream_recs.cli.output import note, printable
from stream_recs.files.logs.watcher import Watcher

_ROWS_SHOWN = 12
_ROWS_SHOWN_ALIKE = 3


class Progress(Watcher):
    def __init__(self, verb: str, unit: str = " events", *, show_notes: bool = True) -> None:
        self._verb = verb
        self._unit = unit
        self._show_notes = show_notes
        self.fruitless_files = 0
        self._bar: Any = None
        self._notes: Sequence[str] = ()
        self._shown: Counter[str] = Counter()
        self._not_shown: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_bar()
        self._sum_up()

    def reading(self, path: Path, done: int, total: int) -> None:
        self._show(f"Reading {path.name}", done, total, "B")

    def read(self, path: Path, notes: Sequence[str]) -> None:
        self._close_bar()
        if self._show_notes and notes != self._notes:
            self._notes = notes
            for text in notes:
                note(f"{path}: {text}")

    def gave_nothing(self, path: Path) -> None:
        self.fruitless_files += 1
        note(f"{path}: nothing of it is stored, since every row was skipped")

    def applying(self, path: Path, done: int, total: int) -> None:
        self._show(f"{self._verb} {path.name}".strip(), done, total, self._unit)
        if done == total:
            self._close_bar()

    def step(self, done: int, total: int) -> None:
        """Shows the progress of work that is not on a file."""
        self.applying(Path(), done, total)

    def rejected(self, path: Path, line: int, cause: str) -> None:
        if self._shown[cause] < _ROWS_SHOWN_ALIKE and self._shown.total() < _ROWS_SHOWN:
            self._shown[cause] += 1
            note(f"{path}, line {line}: {cause}")
        else:
            self._not_shown[cause if cause in self._shown else cause.partition(":")[0]] += 1

    def noted(self, message: str) -> None:
        self._sum_up()
        note(message)

    def _sum_up(self) -> None:
        for cause, count in self._not_shown.most_common(5):
            note(f"... and {count:,} more rows rejected for {cause}")
        self._not_shown.clear()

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
