"""How a long task reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], object]  # is told how much is done, and how much there is in all
