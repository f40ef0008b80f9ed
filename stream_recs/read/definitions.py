"""What a signal and a strategy are. Every list is ranked by a weighted sum of signals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from stream_recs.arrays import Counts, Floats, Indexes, ItemNumbers, Scores
from stream_recs.read.context import Candidates, Context
from stream_recs.store.views.view import View

Source = int | str  # an entry in the user's ratings, or words such as "trending"
_FEW_CANDIDATES = 10  # the mean of so few says little about what is usual


class Parts(NamedTuple):
    """Where a signal's values come from."""

    sources: Sequence[Source]
    amounts: Floats  # a row for each item, a column for each source


def leads(values: Floats) -> Floats:
    """How far each candidate's value is above the usual, row by row. What all candidates share explains nothing."""
    usual = values.sum(axis=-1, keepdims=True) / (values.shape[-1] + _FEW_CANDIDATES)
    found: Floats = (values - usual).clip(0)
    return found


class TableRow(ABC):
    """A signal's `values`, where they are a row of a table. The rows of one class are blended in one step."""

    @classmethod
    @abstractmethod
    def table_of(cls, members: tuple[Self, ...], candidates: Candidates) -> tuple[Floats, Indexes, Indexes]:
        """The table, the row of each member, and the column of each candidate. The column -1 stands for zeros."""

    def __call__(self, candidates: Candidates) -> Scores:
        table, rows, columns = self.table_of((self,), candidates)
        return in_columns(table[rows[0]], columns, candidates.view)


def in_columns(values: Floats, columns: Indexes, view: View) -> Floats:
    """Only in a wide catalogue can a column be -1, which gives 0."""
    if not view.is_narrow:
        values = np.concatenate([values, np.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1)
    return values.take(columns, axis=-1)


@dataclass(frozen=True, slots=True, eq=False)
class Signal:
    """One reason to list an item. An explanation gives its `parts` if it has them, and else its `words`."""

    name: str  # its learned weights are stored under this
    values: Callable[[Candidates], Scores]  # a finite number for each candidate
    words: str = ""
    parts: Callable[[Candidates, Indexes], Parts] | None = None  # for the candidates at these indexes
    # The rest is for `auto`. A weight is for every occasion, or else by the names in `UserFeatures`.
    starting_weight: float | Mapping[str, float] = 1
    is_learned: bool = True
    is_costly: bool = False  # then it is worked out only for the finalists


def every_item(context: Context) -> ItemNumbers:
    return np.arange(len(context.view.items))


@dataclass(frozen=True)
class Strategy:
    """A way to rank items. The pipeline adds the filters, ties, pages and explanations.

    Any costly signals come last.
    """

    signals: Sequence[Signal]
    candidates: Callable[[Context], ItemNumbers] = every_item  # in rising order
    weights: Callable[[Context], Floats] | None = None  # one for each signal; by default, 1
    fallback: "Strategy | None" = None  # ranks the items that follow, if this one leaves the page short
    prospects: Callable[[Candidates], Scores] | None = None  # if so, of many candidates the best by this come first
    support: Callable[[Context], Counts] | None = None  # by item number: the evidence that `min_support` asks for
    options: Sequence[str] = ()  # those that it reads of `k`, `shrinkage` and the other neighbour options
    needs_user: bool = True
    lists_seen: bool = False
    seen_types: Sequence[str] = ()  # those that count as seen unless the query says; by default, all
    scores_are_odds: bool = False  # or else their logarithms, as far as a boost is concerned
    variety: float = 0  # unless the query says
    promotes_new_items: bool = False
    heeds_impressions: bool = False

    @cached_property
    def cheap_signals(self) -> tuple[Signal, ...]:
        return tuple(signal for signal in self.signals if not signal.is_costly)

    @cached_property
    def costly_signals(self) -> tuple[Signal, ...]:
        return tuple(signal for signal in self.signals if signal.is_costly)


class Estimates(NamedTuple):
    """By item number: a score, or NaN where there is none, and the amount of evidence behind it."""

    scores: Scores
    support: Counts


def estimating(
    estimate: Callable[[Context], Estimates],
    parts: Callable[[Candidates, Indexes], Parts] | None = None,
    options: Sequence[str] = (),
) -> Strategy:
    """The strategy for a method that scores all items at once."""

    def scored_items(context: Context) -> ItemNumbers:
        return np.flatnonzero(~np.isnan(context.shared(estimate).scores))

    def values(candidates: Candidates) -> Scores:
        return candidates.context.shared(estimate).scores.take(candidates.items)

    def support(context: Context) -> Counts:
        return context.shared(estimate).support

    return Strategy([Signal("estimate", values, parts=parts)], scored_items, support=support, options=options)
