"""Fills and renews a reader's caches, so that no query waits for that."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from stream_recs.api.errors import StoreError
from stream_recs.api.queries import ListQuery
from stream_recs.arrays import kernels
from stream_recs.model.tables import Table
from stream_recs.model.tables.shortlists import SHORTLISTED
from stream_recs.read import adjusted_cosines, taste
from stream_recs.read.reader import Reader, consistent
from stream_recs.read.totals import most_rated, totals_of
from stream_recs.store.schema.state import StaleRead
from stream_recs.store.views.caches import DENSE_ROWS_AT_ONCE
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.content import content_of
from stream_recs.store.views.view import View


@consistent
def warm_up(reader: Reader) -> None:
    """Prepares what nearly every list needs: the kernels, the most rated items' rows, taste and content."""
    view = reader.view
    _compile_if_worth_it(reader)
    if not view.is_narrow:  # taste reads the same items' rows of pairs
        view.each_row(Table.SEQUENCES, most_rated(view, taste.MOST_ITEMS), short=True)
    for _ in chain(_reading_rows(view), taste.renewal(view)):
        pass
    catch_up(reader)
    reader.recommend(ListQuery(items=view.items.names[:1]))


def renewal(reader: Reader) -> Iterator[bool]:
    """Short steps that renew what `auto` needs before it runs out. Each gives True."""
    view = reader.view
    with suppress(StaleRead):  # the next renewal starts afresh
        catch_up(reader)
        if kernels.are_compiled():  # only then do the rows outlast compactions
            yield from _between_queries(view, _reading_rows(view))
        yield from _between_queries(view, taste.renewal(view))


def renewal_of_similarities(reader: Reader, *, even_if_unused: bool = False) -> Iterator[bool]:
    """The same for `item-item`, while queries keep asking for its similarities."""
    view = reader.view
    if even_if_unused or adjusted_cosines.are_in_demand(view):
        with suppress(StaleRead, StoreError):
            _compile_if_worth_it(reader)
            yield from _between_queries(view, adjusted_cosines.renewal(view))


def _between_queries(view: View, steps: Iterator[None]) -> Iterator[bool]:
    for _ in steps:
        yield True
        view.refresh()


def _compile_if_worth_it(reader: Reader) -> None:
    reader.view.refresh()
    if reader.is_worth_compiling:
        kernels.compile_all()
        reader.view.refresh()


def _reading_rows(view: View) -> Iterator[None]:
    """Steps that read the rows of a narrow catalogue."""
    items = np.flatnonzero(totals_of(view).users)
    names = view.items.names
    for start in range(0, len(items), DENSE_ROWS_AT_ONCE):
        if not view.is_narrow or view.items.names is not names:
            return
        for table in SHORTLISTED:
            view.dense_rows(table, items[start : start + DENSE_ROWS_AT_ONCE])
        yield


@consistent
def catch_up(reader: Reader) -> None:
    """Reads the latest changes to the catalogue now, so that no list has to."""
    reader.view.refresh()
    catalogue_of(reader.view)
    content_of(reader.view)
