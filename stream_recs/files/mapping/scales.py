"""Settles a file's rating scale from all of its ratings, before any is stored."""

from collections import Counter

import numpy as np

from stream_recs.api.events.validation import Column
from stream_recs.arrays import Mask
from stream_recs.files.mapping.finder import Unmapped
from stream_recs.files.mapping.rows import number_or_nan

_FEWEST_ALIKE = 3  # fewer ratings of 1 or less may be just that
_STRAY_SHARE = 0.02  # so few outside the scale, or a single one, are bad rows


class RatingTally:
    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._is_native = True

    def see(self, ratings: Column, are_ratings: Mask, *, is_native: bool) -> None:
        """An event's own `value` is from 0 to 5, so a 0 there is a rating."""
        self._is_native &= is_native or not are_ratings.any()
        for value, count in zip(ratings.values, np.bincount(ratings.codes[are_ratings]).tolist(), strict=False):
            rating = number_or_nan(value)
            if count and not np.isnan(rating):
                self._counts[round(rating, 2)] += count

    def scale(self) -> str | None:
        """The scale to read the file again with, if it is not 0 to 5. Raises `Unmapped` if it cannot be told."""
        counts = self._counts
        if not counts:
            return None
        if counts.keys() == {-1, 1}:
            return "-1-1"
        low = min(counts)
        high = max(counts)
        outside = sum(count for rating, count in counts.items() if not 0 <= rating <= 5)
        if outside >= max(2, _STRAY_SHARE * counts.total()):
            where = "above 5" if high > 5 else "below 0"
            raise Unmapped(
                f"{outside:,} of its ratings are {where}: pass their range, such as --rating-scale "
                f"{f'{low:g}-{high:g}' if low < 0 and high <= 5 else '1-10'}, or a --type if they are no ratings"
            )
        if high <= 1 and counts.total() >= _FEWEST_ALIKE:
            raise Unmapped(
                f"its ratings are all {'1' if low == 1 else 'from 0 to 1'}: pass --rating-scale 0-1 if 1 is the best, "
                "--rating-scale 1-5 if it is the worst, or a --type if they are no ratings"
            )
        if counts[0] and not self._is_native:
            raise Unmapped(
                f"{counts[0]:,} of its ratings are 0: pass --rating-scale 1-5 if that means not rated, "
                "or --rating-scale 0-5 if it is the worst"
            )
        return None
