"""The one rule for repeats: which events the ledger holds already.

Events are alike if they have the same user, item, type and time, and no two different ids. Of such events, the store
applies as many as came live, or as many as any one file held, whichever is more. So a file and a stream of the same
events may come in either order, or overtake each other.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_recs.api.events import Events, LogFile
from stream_recs.api.events.precision import EARLY, LATE, Precision
from stream_recs.api.rule import Rule
from stream_recs.api.times import MINUTE
from stream_recs.arrays import Counts, Digests, Indexes, Integers, Mask, Owners, Times
from stream_recs.arrays.digests import mixed
from stream_recs.arrays.grouping import among, numbered
from stream_recs.model.ledger import Ledger, entries_of


class Verdict(IntEnum):
    """What an event is. From `UNDATED` on, it cannot be told whether a row is new, and the name says why."""

    NEW = 0
    REPEAT = 1
    UNDATED = 2
    OTHER_PRECISION = 3
    FORMAT_1 = 4


def find_repeats(ledger: Ledger, events: Events, owner: Owners, rule: Rule, now: int) -> tuple[Integers, Ledger]:
    """Each timed event's `Verdict`, and the ledger once the new ones are in it."""
    entries = entries_of(events, owner, rule)
    verdicts = np.full(len(events), Verdict.NEW.value)
    files, file_of_event = numbered(events.file)
    for number, file in enumerate(files):
        indexes = np.flatnonzero(file_of_event == number)
        own = entries if len(files) == 1 else entries[indexes]
        if file:
            ledger = replace(ledger, mark=ledger.mark.copy())
            known = indexes[np.isin(own.owner, ledger.owner)]  # the rows of all other users are new
            verdicts[known] = _judge_rows(ledger, entries[known], events.ordinal[known], file)
        elif ledger.awaits_live.any():
            ledger = replace(ledger, live=ledger.live.copy())
            verdicts[indexes] = _judge_live_events(ledger, own, now)
        ledger = Ledger.join([ledger, own[verdicts[indexes] == Verdict.NEW.value]])
    return verdicts, ledger


def _judge_live_events(ledger: Ledger, events: Ledger, now: int) -> Integers:
    """Each live event's `Verdict`. It is a repeat of a file's row that no other live event has repeated.

    That row's entry in the ledger is marked as live.
    """
    verdicts = np.full(len(events), Verdict.NEW.value)
    index = _Index(ledger, ledger.awaits_live, events)
    is_fresh = events.time > now - MINUTE  # so it is later than a row of the same minute or day
    for event, exact, near in index.neighbours(np.ones(len(events), bool)):
        if is_fresh[event]:
            near = near[np.maximum(ledger.precision[near], events.precision[event]) <= Precision.SECOND]
        found = np.concatenate([exact, near])
        found = found[~ledger.live[found]]
        if events.mark[event]:
            marks = ledger.mark[found]
            found = np.concatenate([found[marks == events.mark[event]], found[marks == 0]])
        if len(found):
            ledger.live[found[0]] = True
            verdicts[event] = Verdict.REPEAT
    return verdicts


def _judge_rows(ledger: Ledger, rows: Ledger, ordinal: Integers, file: LogFile) -> Integers:
    """Each row's `Verdict`. A file's nth row of a kind is a repeat if the ledger has n such entries.

    An entry without an id takes that of the row that repeats it.
    """
    index = _Index(ledger, np.ones(len(ledger), bool), rows)
    is_undated = rows.precision == Precision.UNDATED
    is_counted = ordinal <= index.exact_counts()
    same_mark = among(mixed(index.groups, rows.time, rows.mark), np.sort(index.marked_entries()))
    is_repeat = np.where(rows.has_id, same_mark, is_counted & (same_mark | ~is_undated))
    verdicts = np.where(is_repeat, Verdict.REPEAT, Verdict.NEW)
    is_taken = index.entries_at_times_of(is_repeat)

    for row, exact, near in index.neighbours(~is_repeat & (is_counted | index.has_near())):
        mark = rows.mark[row]
        if mark & 1:  # the row has an id
            if (ledger.mark[near] == mark).any():
                verdicts[row] = Verdict.REPEAT
                continue
            without_id = exact[ledger.mark[exact] & 1 == 0]
            if is_counted[row] and len(without_id):
                ledger.mark[without_id[0]] = mark
                verdicts[row] = Verdict.REPEAT
                continue
            near = near[ledger.mark[near] & 1 == 0]
        elif is_counted[row]:
            near = np.concatenate([near, exact])  # the row was edited: it has other amounts
        if not is_undated[row]:
            near = near[~is_taken[near]]
        if file.partly_dated:  # or its dated and its undated rows would be taken for each other
            is_of_same_sort = (ledger.precision[near] == Precision.UNDATED) == is_undated[row]
            near = near[is_of_same_sort | (ledger.precision[near] == Precision.UP_TO)]
        if len(near) and not file.as_new:
            verdicts[row] = _ambiguity(max(ledger.precision[near].max(), rows.precision[row]))
    return verdicts


def _ambiguity(precision: int) -> Verdict:
    if precision == Precision.UP_TO:
        return Verdict.FORMAT_1
    return Verdict.UNDATED if precision == Precision.UNDATED else Verdict.OTHER_PRECISION


def _groups(entries: Ledger) -> Digests:
    return mixed(entries.owner, entries.subject, entries.sender)


class _Ranges(NamedTuple):
    """Event e has the ledger's entries `entries[starts[e]:ends[e]]`."""

    entries: Indexes
    starts: Indexes
    ends: Indexes

    @property
    def counts(self) -> Counts:
        return self.ends - self.starts


class _Index:
    """Finds, for each of some events, the chosen entries of the same user, item and type.

    The exact ones have the event's time. The near ones have a time of another precision that could be the same moment.
    """

    def __init__(self, ledger: Ledger, chosen: Mask, events: Ledger) -> None:
        self._ledger = ledger
        self._events = events
        self.groups = _groups(events)
        distinct, self._rank = np.unique(self.groups, return_inverse=True)
        self._entry_groups = _groups(ledger)
        self._entries = np.flatnonzero(chosen & among(self._entry_groups, distinct))
        # NumPy orders complex numbers by their real part and then their imaginary one: here, by group and time.
        keys = distinct.searchsorted(self._entry_groups[self._entries]) + 1j * ledger.time[self._entries]
        order = keys.argsort(kind="stable")
        self._entries = self._entries[order]
        keys = keys[order]

        precisions = ledger.precision[self._entries]
        is_exact_time = precisions != Precision.UP_TO
        self._exact = self._ranges(keys, is_exact_time, events.time, events.time + 1)
        self._near = []
        for precision in np.unique(precisions).tolist():
            # Of two times, only the less precise one may have been rounded up.
            since = events.time - EARLY[events.precision] * (events.precision >= precision) - LATE[precision] + 1
            until = events.time + LATE[events.precision] + EARLY[precision] * (precision > events.precision)
            if precision == Precision.UNDATED:  # another file's rows, whichever was applied first
                until = np.where(events.precision == precision, np.iinfo(np.int64).max, until)
            else:
                until = np.where(events.precision == precision, since, until)
            self._near.append(self._ranges(keys, precisions == precision, since, until))

    def _ranges(self, keys: NDArray[np.complex128], chosen: Mask, since: Times, until: Times) -> _Ranges:
        """For each event, the chosen entries of its group whose times are from `since` to before `until`."""
        keys = keys[chosen]
        starts = keys.searchsorted(self._rank + 1j * since)
        ends = keys.searchsorted(self._rank + 1j * until)
        return _Ranges(self._entries[chosen], starts, ends)

    def exact_counts(self) -> Counts:
        return self._exact.counts

    def has_near(self) -> Mask:
        """Marks the events that have more entries than their exact ones."""
        counts = sum((near.counts for near in self._near), np.zeros(len(self._events), np.int64))
        is_undated = self._events.precision == Precision.UNDATED  # whose exact entries are in a range of near ones
        marks: Mask = counts > is_undated * self.exact_counts()
        return marks

    def marked_entries(self) -> Digests:
        """A digest of the group, time and mark of each entry that has an exact time."""
        entries = self._exact.entries
        return mixed(self._entry_groups[entries], self._ledger.time[entries], self._ledger.mark[entries])

    def entries_at_times_of(self, events: Mask) -> Mask:
        """Marks the ledger's entries that are exact for one of the marked events."""
        entries, starts, ends = self._exact
        edges = np.bincount(starts[events], minlength=len(entries) + 1)
        edges -= np.bincount(ends[events], minlength=len(entries) + 1)
        marks = np.zeros(len(self._ledger), bool)
        marks[entries[edges.cumsum()[:-1] > 0]] = True
        return marks

    def neighbours(self, events: Mask) -> Iterator[tuple[int, Indexes, Indexes]]:
        """For each marked event that has any: its index, its exact entries and its near ones."""
        entries, starts, ends = self._exact
        for index in np.flatnonzero(events & ((ends > starts) | self.has_near())).tolist():
            near = np.concatenate([found[first[index] : last[index]] for found, first, last in self._near])
            is_other = self._ledger.time[near] != self._events.time[index]
            is_other |= self._ledger.precision[near] == Precision.UP_TO
            yield index, entries[starts[index] : ends[index]], near[is_other]
