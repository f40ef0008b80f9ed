"""How `replay` and `publish` report progress, without knowing to whom."""

from pathlib import Path

from stream_recs.logs.reader import Log


class Watcher:
    """Is told how the work is going. This one says nothing."""

    def reading(self, path: Path, done: int) -> None:
        """`done` bytes of the file have been read."""

    def read(self, log: Log) -> None:
        """The file has been read, and is about to be applied."""

    def applying(self, path: Path, done: int, total: int) -> None:
        """`done` of the events that were left have been applied."""

    def rejected(self, path: Path, line: int, cause: str) -> None:
        """A row is left out."""
