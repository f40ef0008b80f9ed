"""How the commands that read logs report progress, without knowing to whom."""

from collections.abc import Sequence
from pathlib import Path


class Watcher:
    """Is told how the work is going. This one says nothing."""

    def reading(self, path: Path, done: int, total: int) -> None:
        """`done` of the file's bytes have been read."""

    def read(self, path: Path, notes: Sequence[str]) -> None:
        """The file has been read, in the way that the notes tell."""

    def gave_nothing(self, path: Path) -> None:
        """Every row of the file was skipped."""

    def applying(self, path: Path, done: int, total: int) -> None:
        """`done` of the events that were left have been applied."""

    def rejected(self, path: Path, line: int, cause: str) -> None:
        """A row is left out."""

    def noted(self, message: str) -> None:
        """Something else that the user should know."""
