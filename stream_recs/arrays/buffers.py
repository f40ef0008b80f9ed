"""Arrays that are kept between calls, so that they need not be made anew."""

import numpy as np

from stream_recs.arrays import Array


class Growing:
    """An array that can be extended in time proportional to what is added."""

    def __init__(self, first: Array) -> None:
        self.array = first
        self._room = first  # `array` is the start of this

    def extend(self, more: Array) -> None:
        used = len(self.array)
        needed = used + len(more)
        if needed > len(self._room):
            self._room = np.empty((needed + needed // 2, *self.array.shape[1:]), self.array.dtype)
            self._room[:used] = self.array
        self._room[used:needed] = more
        self.array = self._room[:needed]

    def pad_to(self, length: int) -> None:
        """Adds zeros, if the array is shorter than `length`."""
        if length > len(self.array):
            self.extend(np.zeros((length - len(self.array), *self.array.shape[1:]), self.array.dtype))
