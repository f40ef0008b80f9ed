"""How results are kept: as fields of one hash, which each commit adds to.

Redis counts to 2^63, and a sum of squares of money is larger. So an amount is split into digits of 32 bits, each with
a field of its own. Sums of digits give the sum of the amounts, however those were split.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stream_recs.model.results.terms import Count, Results
from stream_recs.store.connection.client import Connection
from stream_recs.store.schema.keys import Keys

_DIGIT_BITS = 32
_LIVE = "live"
_FIXED = "fixed"


class StoredResults(NamedTuple):
    live: Results  # the sum over the profiles
    fixed: Results  # what has left the profiles, and names nobody


def increments(change: StoredResults) -> Iterator[tuple[str, str]]:
    """Each field to add to, with the amount."""
    for part, results in zip((_LIVE, _FIXED), change, strict=True):
        for count, amount in results.items():
            sign = "-" if amount < 0 else ""
            for place in range(0, abs(amount).bit_length(), _DIGIT_BITS):
                digit = (abs(amount) >> place) % (1 << _DIGIT_BITS)
                if digit:
                    yield (
                        f"{count.arm:016x} {count.measure:x} {count.day} {count.detail} {place} {part}",
                        f"{sign}{digit}",
                    )


def read_results(
    connection: Connection, keys: Keys, placement: int | None = None, measures: str = "*"
) -> StoredResults:
    """All, or those of a placement's digest. `measures` is a pattern for their numbers."""
    arms = "?" * 16 if placement is None else f"{placement:08x}{'?' * 8}"
    found: Mapping[str, Counter[Count]] = {_LIVE: Counter(), _FIXED: Counter()}
    for field, digits in connection.fields(keys.results, f"{arms} {measures} *").items():
        arm, measure, day, detail, place, part = field.split()
        found[part][Count(int(arm, 16), int(measure, 16), int(day), int(detail))] += int(digits) << int(place)
    return StoredResults(*({count: amount for count, amount in part.items() if amount} for part in found.values()))
