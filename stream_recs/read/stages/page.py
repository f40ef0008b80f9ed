"""Cuts the page that was asked for: the best items, ties by id, within the caps and around the pins."""

from collections.abc import Iterator
from itertools import chain, compress, islice, repeat
from typing import NamedTuple

import numpy as np

from stream_recs.api.errors import InputError
from stream_recs.arrays.digests import digests_of
from stream_recs.read.context import Context
from stream_recs.read.cursors import were_listed
from stream_recs.read.ranking import Note, Ranking
from stream_recs.read.stages.caps import Caps
from stream_recs.read.stages.filters import allowed_unknown
from stream_recs.read.stages.pins import pins_of

MOST_CAPPED_PAGES = 200
_LOOK_AHEAD = 4  # for each place of a capped page, this many items are put in order at a time


class Entry(NamedTuple):
    item: str
    score: float
    notes: tuple[Note, ...] = ()


class Page(NamedTuple):
    entries: list[Entry]
    is_last: bool


def cut_page(context: Context, ranking: Ranking) -> Page:
    """With caps, the pages before it are filled too, since what they turn away comes later."""
    query = context.query
    whole_pages, rest = divmod(query.offset, query.n)
    sizes = [rest, *repeat(query.n, min(whole_pages, MOST_CAPPED_PAGES))] if query.limit_per else [query.offset]
    before = [size for size in sizes if size]
    pages = list(pages_of(context, ranking, [*before, query.n]))
    if len(pages) <= len(before):
        return Page([], is_last=True)
    if query.limit_per and whole_pages >= MOST_CAPPED_PAGES:
        raise InputError(f"offset: with limit_per, a list has at most {MOST_CAPPED_PAGES} pages")
    total = len(ranking) + len(context.shared(_pins_to_come)) + len(context.shared(_unknown_candidates))
    return Page(pages[-1], is_last=sum(map(len, pages)) == total)


def pages_of(context: Context, ranking: Ranking, sizes: list[int]) -> Iterator[list[Entry]]:
    """Pages of these sizes in turn, until the items run out."""
    pins = context.shared(_pins_to_come)
    ids = context.shared(_unknown_candidates)
    unknown = map(Entry, ids, repeat(float(ranking.scores.min(initial=0)) - 1 if ids else 0))
    start = 0
    taken: list[int] = []
    for size in sizes:
        ranking = ranking.without(taken) if taken else ranking
        own_pins = {index - start: item for index, item in sorted(pins.items()) if start <= index < start + size}
        room = size - len(own_pins)
        entries, taken = _best_within_caps(context, ranking, room, list(own_pins.values()))
        entries = list(islice(chain(entries, unknown), room))
        for index, item in own_pins.items():
            entries.insert(index, Entry(item, _score_at(entries, index), (Note("pinned"),)))
        if not entries and max(pins, default=0) < start + size:
            return
        yield entries
        start += size


def _best_within_caps(
    context: Context, ranking: Ranking, room: int, pinned: list[str]
) -> tuple[list[Entry], list[int]]:
    """The entries, and their indexes in the ranking."""
    names = context.view.items.names
    if not context.query.limit_per:
        best = ranking.best(room, names)
        ids = [names[item] for item in ranking.items[best].tolist()]
        return list(map(Entry, ids, ranking.scores[best].tolist())), best.tolist()

    caps = Caps(context)
    for item in context.view.numbers_of(pinned).tolist():
        if item >= 0:
            caps.add(item)
    entries: list[Entry] = []
    taken: list[int] = []
    untried = np.arange(len(ranking))
    while len(entries) < room and len(untried):
        tried = ranking.only(untried).best(_LOOK_AHEAD * room, names)
        for index in untried[tried].tolist():
            item = int(ranking.items[index])
            if caps.admit(item):
                entries.append(Entry(names[item], float(ranking.scores[index]), _notes_of(caps)))
                taken.append(index)
            if len(entries) == room:
                return entries, taken
        untried = np.delete(untried, tried)
        untried = untried[caps.have_room(ranking.items[untried])]
    return entries, taken


def _notes_of(caps: Caps) -> tuple[Note, ...]:
    if not caps.reached:
        return ()
    return (Note(f"moved up by the limit per {' and '.join(sorted(caps.reached))}", "moved up by a limit"),)


def _score_at(entries: list[Entry], index: int) -> float:
    """A pinned item takes its neighbour's score, so that a list's scores never rise."""
    return entries[min(index, len(entries) - 1)].score if entries else 0.0


def _pins_to_come(context: Context) -> dict[int, str]:
    """By index, as if the list lacked the pages that a cursor has given."""
    query = context.query
    pins = context.shared(pins_of)
    if not query.origin.listed:
        return pins
    unlisted = _unlisted(context, list(pins.values()))
    skipped = {index: item for index, item in pins.items() if index < query.offset}
    later = {index - query.origin.depth: item for index, item in pins.items() if item in unlisted}
    return skipped | {index: item for index, item in later.items() if index >= query.offset}


def _unknown_candidates(context: Context) -> list[str]:
    """The query's candidates that the store has never heard of, which come last."""
    if not context.query.candidates:
        return []
    unknown = set(allowed_unknown(context, context.query.candidates)).difference(context.shared(pins_of).values())
    return _unlisted(context, sorted(unknown))


def _unlisted(context: Context, ids: list[str]) -> list[str]:
    return list(compress(ids, ~were_listed(context.query, digests_of(ids))))
