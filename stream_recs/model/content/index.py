"""How alike items are by their content, from 0 to 1: the cosine of their terms, mixed with that of their vectors."""

from collections.abc import Iterable

import numpy as np

from stream_recs.arrays import ItemNumbers, Mask, Scores
from stream_recs.arrays.grouping import top_indexes
from stream_recs.model.content.term_index import TermIndex
from stream_recs.model.content.terms import Content, encode
from stream_recs.model.content.vector_index import VectorIndex, unit_vector

VECTOR_SHARE = 0.5  # of the likeness of two items that both have terms and a vector
REFIT_SHARE = 0.05  # of the catalogue may change before its statistics are worked out again
EXACT_SEARCH_ITEMS = 10_000  # among more items than this, a search for the nearest scores only some candidates
_TERM_CANDIDATES = 2000
_VECTOR_CANDIDATES = 500


class ContentIndex:
    """The content of items, by item number. Right after a refit it is the same whatever the order of the changes."""

    def __init__(self) -> None:
        self.refits = 0
        self._encoded: list[bytes] = []
        self._terms = TermIndex([])
        self._vectors: dict[int, VectorIndex] = {}  # by the vectors' length
        self._changes_until_refit = 0

    def __len__(self) -> int:
        return len(self._encoded)

    def grow(self, item_count: int) -> None:
        """Makes room for the items numbered below `item_count`. Until they are put, they are like no other."""
        self._encoded += [b""] * (item_count - len(self))
        self._terms.grow(item_count)
        for vectors in self._vectors.values():
            vectors.grow(item_count)

    def put(self, entries: Iterable[tuple[int, Content]], *, may_refit: bool = True) -> ItemNumbers:
        """Sets the items' whole content, and returns the items that this changed. An empty `Content` removes one."""
        changed = set()
        for item, content in entries:
            if item >= len(self):
                self.grow(item + 1)
            encoded = encode(content)
            vector_changed = self._put_vector(item, unit_vector(content.vector))
            if vector_changed or encoded != self._encoded[item]:
                self._encoded[item] = encoded
                changed.add(item)

        items = np.array(sorted(changed), np.intp)
        self._changes_until_refit -= len(items)
        if self.needs_refit and may_refit:
            self.refit()
        elif changed:
            self._terms.put({item: self._encoded[item] for item in items.tolist()})
            for vectors in self._vectors.values():
                vectors.update(items)
        return items

    @property
    def needs_refit(self) -> bool:
        return self._changes_until_refit < 0

    def refit(self) -> None:
        """Works out term frequencies, quantiles and mean vectors anew, and weighs every item by them."""
        self._terms = TermIndex(self._encoded)
        self._vectors = {length: vectors for length, vectors in self._vectors.items() if vectors.present.any()}
        for vectors in self._vectors.values():
            vectors.refit()
        self._changes_until_refit = int(REFIT_SHARE * self.is_described(np.arange(len(self))).sum())
        self.refits += 1

    def is_described(self, items: ItemNumbers) -> Mask:
        described = self._terms.has_terms(items)
        for vectors in self._vectors.values():
            described |= vectors.present[items]
        return described

    def likeness(self, item: int, others: ItemNumbers) -> Scores:
        """The item's likeness to each of the others. Its likeness to itself is 0."""
        likeness = self._terms.likeness(item, others)
        for vectors in self._vectors.values():
            if vectors.present[item]:
                both_have_terms = self._terms.has_terms(others) & bool(self._encoded[item])
                likeness = _mixed(likeness, vectors.likeness(item, others), both_have_terms, vectors.present[others])
        likeness[others == item] = 0
        return likeness

    def pairwise(self, items: ItemNumbers) -> Scores:
        """The likeness of each of a few items to each other one, with 1 on the diagonal."""
        likeness = self._terms.pairwise(items)
        for vectors in self._vectors.values():
            has_terms = self._terms.has_terms(items)
            has_vector = vectors.present[items]
            both_have_terms = has_terms[:, None] & has_terms
            likeness = _mixed(likeness, vectors.pairwise(items), both_have_terms, has_vector[:, None] & has_vector)
        np.fill_diagonal(likeness, 1)
        return likeness

    def nearest(self, item: int, among: Mask, count: int) -> tuple[ItemNumbers, Scores]:
        """Up to `count` items that are most like the item, best first, and their likeness."""
        others = self._candidates(item, among)
        likeness = self.likeness(item, others)
        indexes = top_indexes(likeness, count)
        return others[indexes], likeness[indexes]

    def _candidates(self, item: int, among: Mask) -> ItemNumbers:
        if np.count_nonzero(among) <= EXACT_SEARCH_ITEMS:
            return np.flatnonzero(among)
        found = [self._terms.candidates(item, among, _TERM_CANDIDATES)]
        for vectors in self._vectors.values():
            if vectors.present[item]:
                found.append(vectors.candidates(item, among, _VECTOR_CANDIDATES))
        items = np.sort(np.concatenate(found))
        return items[np.diff(items, prepend=-1) > 0]

    def _put_vector(self, item: int, vector: Scores | None) -> bool:
        """Returns whether the item's vector changed."""
        holders = [vectors for vectors in self._vectors.values() if vectors.present[item]]
        if vector is not None and any(vectors.holds(item, vector) for vectors in holders):
            return False
        for vectors in holders:
            vectors.remove(item)
        if vector is None:
            return bool(holders)
        if len(vector) not in self._vectors:
            self._vectors[len(vector)] = VectorIndex(len(vector))
            self._vectors[len(vector)].grow(len(self))
        self._vectors[len(vector)].put(item, vector)
        return True


def _mixed(by_terms: Scores, by_vectors: Scores, both_have_terms: Mask, both_have_vectors: Mask) -> Scores:
    """Each pair's likeness by whatever both items have."""
    share = np.where(both_have_terms, np.float32(VECTOR_SHARE), np.float32(1)) * both_have_vectors
    mixed: Scores = (1 - share) * by_terms + share * by_vectors
    return mixed
