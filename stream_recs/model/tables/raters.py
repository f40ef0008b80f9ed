"""Who has which item. Row j, column u: 1 if j is in the window of user number u, and the user's `Deed`s on it."""

from stream_recs.arrays import UserNumbers
from stream_recs.model.tables.changes import Changes
from stream_recs.model.tables.sparse import Delta, pack


def rater_change(changes: Changes, user_numbers: UserNumbers) -> Delta:
    entries = changes.entries
    count = changes.sign * entries.in_window
    return Delta.of_cells(entries.item, user_numbers.take(entries.owner), pack(count, count * entries.deeds))
