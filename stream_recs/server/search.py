"""The dashboard's search for items."""

import re
import unicodedata

import numpy as np

from stream_recs.api import replies
from stream_recs.api.queries import SearchQuery
from stream_recs.read.reader import Reader, consistent
from stream_recs.read.totals import totals_of
from stream_recs.store import catalogue
from stream_recs.store.views.catalogue import details
from stream_recs.store.views.view import View

_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'"})


class _Texts:
    """By item number, its id and title as they are searched."""

    def __init__(self) -> None:
        self._version: object = None
        self._names: list[str] = []
        self._titles: dict[str, str] = {}
        self._texts: list[str] = []

    def of(self, view: View) -> list[str]:
        if self._version != view.state.described or self._names is not view.items.names:
            self._titles = catalogue.titles(view.home)
            self._version = view.state.described
            self._names = view.items.names
            self._texts = []
        self._texts += [_folded(f"{name} {self._titles.get(name, '')}") for name in self._names[len(self._texts) :]]
        return self._texts


@consistent
def search(reader: Reader, query: SearchQuery) -> replies.CatalogueItems:
    """The items whose id or title holds every word, whatever its case or accents.

    The item with that very id comes first, and then those with the most users.
    """
    view = reader.view
    view.refresh()
    texts = view.kept(_Texts).of(view)
    matches = list(range(len(texts)))
    for word in _folded(query.search).split():
        matches = [item for item in matches if word in texts[item]]
    items = np.array(matches, np.intp)
    users = totals_of(view).users[items]
    is_other = items != view.items.numbers.get(query.search.strip(), -1)
    page = np.lexsort((-users, is_other))[query.offset : query.offset + query.n]
    names = [view.items.names[item] for item in items[page].tolist()]
    found = zip(names, users[page].tolist(), details(view, names), strict=True)
    return replies.CatalogueItems([replies.CatalogueItem(name, count, own.get("title")) for name, count, own in found])


def _folded(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_STROKED)
