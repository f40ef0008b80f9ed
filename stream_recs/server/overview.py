"""What the dashboard shows of the model, and its search for items."""

import heapq
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from stream_recs.api import replies
from stream_recs.api.queries import SearchQuery
from stream_recs.model.tables import Table
from stream_recs.read.history import UserFeatures
from stream_recs.read.reader import Reader, consistent
from stream_recs.read.strategies.auto import STARTING_WEIGHTS, learned_weights
from stream_recs.read.totals import totals_of
from stream_recs.store import catalogue
from stream_recs.store.views.catalogue import details
from stream_recs.store.views.view import View

_SAMPLED_ROWS = 200
_TYPICAL_USER = UserFeatures(visit=0.5, back=0.5, short=0.2, niche=0.1)  # has 25 items, each with 100 raters


class Overview(Struct, frozen=True):
    namespace: str
    stats: replies.Stats
    hits: int  # among the `lessons` of the stats
    weights: dict[str, float]  # of each signal in `auto`, for a typical user
    pair_density: float  # the share of item pairs that have a count, estimated from a sample of rows
    redis_bytes: int
    latency: list[tuple[float | None, int]] = []  # how many lists took at most each number of seconds


@consistent
def overview(reader: Reader) -> Overview:
    stats = reader.stats()
    view = reader.view
    typical = np.array(_TYPICAL_USER) @ learned_weights(view)
    weights = dict(zip(STARTING_WEIGHTS.signals, typical.tolist(), strict=True))
    namespace = reader.namespace
    density = view.lagging(_density)
    return Overview(namespace.name, stats, view.state.hits, weights, density, namespace.connection.used_memory)


def _density(view: View) -> float:
    """The share of item pairs that have a count, from rows sampled evenly by their number of raters."""
    raters = totals_of(view).raters
    items = np.flatnonzero(raters)
    if len(items) < 2:
        return 0
    by_raters = items[np.argsort(raters[items])]
    step = len(items) // _SAMPLED_ROWS + 1
    sample = by_raters[step // 2 :: step]
    other_items = np.maximum(view.rows(Table.PAIRS, sample).lengths - 1, 0)
    return float(other_items.mean()) / (len(items) - 1)


class _Titles:
    """Each item's case-folded title, as of one version of the catalogue."""

    version: str | None = None
    folded: dict[str, str] = {}  # noqa: RUF012


@consistent
def search(reader: Reader, query: SearchQuery) -> replies.CatalogueItems:
    """The items whose id or title holds every word of the query, those with the most users first."""
    view = reader.view
    view.refresh()
    titles = view.kept(_Titles)
    if titles.version != view.state.described:
        titles.folded = {item: title.casefold() for item, title in catalogue.titles(view.home).items()}
        titles.version = view.state.described
    words = query.search.casefold().split()
    users = totals_of(view).users.tolist()
    matches = _matching(view.items.names, titles.folded, words)
    numbers = heapq.nlargest(query.n, matches, key=users.__getitem__)
    names = [view.items.names[number] for number in numbers]
    found = []
    for number, name, fields in zip(numbers, names, details(view, names), strict=True):
        found.append(replies.CatalogueItem(name, users[number], fields.get("title")))
    return replies.CatalogueItems(found)


def _matching(names: list[str], folded_titles: dict[str, str], words: list[str]) -> Iterator[int]:
    """The numbers of the items that have all of the case-folded words."""
    for number, name in enumerate(names):
        text = f"{name.casefold()} {folded_titles.get(name, '')}"
        if all(word in text for word in words):
            yield number
