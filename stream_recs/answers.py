"""The read path: each query sees the tables and its user's profile as of one commit."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from stream_recs import replies
from stream_recs.errors import InputError, StoreError
from stream_recs.events import fields
from stream_recs.explanations import Explainer
from stream_recs.filters import allowed_items, best, ranked_candidates, seen_items
from stream_recs.guests import with_visit
from stream_recs.model.description import describe
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Facts
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import SCALE, UNRATED, rate
from stream_recs.model.sparse import unpack
from stream_recs.model.tables import Table
from stream_recs.model.totals import Total
from stream_recs.queries import (
    GuestQuery,
    NeighboursQuery,
    PairQuery,
    PredictQuery,
    RecommendQuery,
    SimilarQuery,
    UserQuery,
)
from stream_recs.store.state import Moved
from stream_recs.store.view import View
from stream_recs.strategies import IMPERSONAL, PREDICTORS, RANKERS, REPEATING
from stream_recs.strategies.base import Context, totals
from stream_recs.strategies.crowd import group_of
from stream_recs.strategies.item_item import adjusted_cosine
from stream_recs.strategies.similar import MEASURES
from stream_recs.strategies.user_user import neighbourhood

P = ParamSpec("P")
T = TypeVar("T")
_ATTEMPTS = 20


def _consistent(answer: Callable[Concatenate["Reader", P], T]) -> Callable[Concatenate["Reader", P], T]:
    """Starts a query again if the journal was settled under it."""

    @wraps(answer)
    def attempt(reader: "Reader", /, *args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_ATTEMPTS):
            try:
                return answer(reader, *args, **kwargs)
            except Moved:
                continue
        raise StoreError(
            "the tables kept changing under the query, or the journal is damaged: try `stream-recs verify`"
        )

    return attempt


class Reader:
    """For one thread at a time."""

    def __init__(self, view: View) -> None:
        self.view = view

    @_consistent
    def recommend(self, query: RecommendQuery) -> replies.Recommendations:
        rank = _chosen("strategy", RANKERS, query.strategy)
        guest = query if isinstance(query, GuestQuery) else GuestQuery()
        if query.strategy not in IMPERSONAL and not (query.user or guest.events or guest.items or guest.candidates):
            raise InputError(f"user: is missing; the strategy {query.strategy} needs one, or a visit")
        facts, context = self._context(query.user, guest)
        items, ranking = self.view.items, rank(context, query)
        if guest.candidates is None:
            allowed, seen = allowed_items(query, items), seen_items(query, facts, self.view.rule)
            allowed[seen] &= query.strategy in REPEATING
            numbers = np.flatnonzero(allowed & ~np.isnan(ranking.scores))
            ranked = best(numbers, ranking.scores[numbers], query.offset + query.n, items.names)
        else:
            ranked = ranked_candidates(guest.candidates, query, ranking.scores, items)
        page = ranked[query.offset : query.offset + query.n]
        if not query.explain:
            return replies.Recommendations(
                query.strategy, [replies.Recommendation(item, score) for score, item in page]
            )

        def reasons(name: str) -> list[replies.Reason]:
            number = items.numbers.get(name)
            return explainer.reasons(
                [] if number is None or np.isnan(ranking.scores[number]) else ranking.causes(number)
            )

        explainer = Explainer(context)
        explained = [replies.Recommendation(item, score, reasons(item)) for score, item in page]
        return replies.Recommendations(query.strategy, explained)

    @_consistent
    def similar(self, query: SimilarQuery) -> replies.SimilarItems:
        measure, items = _chosen("by", MEASURES, query.by), self.view.items
        self.view.refresh()
        if (item := items.numbers.get(query.item)) is None:
            return replies.SimilarItems([])
        scores, support = measure(self.view, item)
        allowed = allowed_items(query, items) & ~np.isnan(scores) & (support >= query.min_support)
        allowed[item] = False
        page = best(np.flatnonzero(allowed), scores[allowed], query.offset + query.n, items.names)[query.offset :]
        return replies.SimilarItems(
            [replies.SimilarItem(name, score, int(support[items.numbers[name]])) for score, name in page]
        )

    @_consistent
    def neighbours(self, query: NeighboursQuery) -> replies.Neighbours:
        users, *measures = (column[: query.n] for column in neighbourhood(self._context(query.user)[1], query))
        names = group_of(self.view, users).names
        return replies.Neighbours(list(map(replies.Neighbour, names, *(column.tolist() for column in measures))))

    @_consistent
    def predict(self, query: PredictQuery) -> replies.Prediction:
        predict = _chosen("strategy", PREDICTORS, query.strategy)
        _, context = self._context(query.user)
        item = self.view.items.numbers.get(query.item)
        if item is not None and (found := predict(context, item, query)):
            return _prediction(*found, query.strategy)
        own = context.ratings.rating[context.ratings.rating != UNRATED]
        raters, sums = totals(self.view, Total.RATED)
        means = {
            "user-mean": (own.sum(), len(own)),
            "item-mean": (0, 0) if item is None else (sums[item], raters[item]),
            "overall-mean": (sums.sum(), raters.sum()),
        }
        for name, (total, count) in means.items():
            if count:
                return _prediction(int(total) / (int(count) * SCALE), 0, name)
        return replies.Prediction(None, None, 0, None)

    @_consistent
    def pair(self, query: PairQuery) -> replies.Pair:
        self.view.refresh()
        numbers = self.view.items.numbers
        if query.item in numbers and query.other in numbers:
            item, other = numbers[query.item], numbers[query.other]
            row = self.view.rows(Table.PAIRS, np.array([item]))
            count, total = (int(lane.sum()) for lane in unpack(row.cells[row.columns == other]))
            if count:
                cosine = adjusted_cosine(self.view, item, other)
                return replies.Pair(count, total / SCALE, total / (count * SCALE), cosine)
        return replies.Pair(0, 0.0, None, None)

    @_consistent
    def user(self, query: UserQuery) -> replies.Profile:
        _, context = self._context(query.user)
        ratings, names = context.ratings, self.view.items.names
        columns = (ratings.time, ratings.item, ratings.rating, ratings.in_window)
        entries = zip(*(column.tolist() for column in columns), describe(context.evidence, self.view.rule), strict=True)
        return replies.Profile(
            [
                replies.RatedItem(names[item], None if rating == UNRATED else rating / SCALE, in_window, evidence)
                for _, item, rating, in_window, evidence in sorted(entries, key=lambda one: (-one[0], names[one[1]]))
            ]
        )

    @_consistent
    def stats(self) -> replies.Stats:
        self.view.refresh()
        state, (seen, _), (raters, _) = self.view.state, totals(self.view, Total.SEEN), totals(self.view, Total.RATED)
        items, ratings = int(np.count_nonzero(seen)), int(raters.sum())
        return replies.Stats(
            state.events, state.users, items, ratings, state.duplicates, state.rejected, state.lessons, state.skipped
        )

    def _context(self, user: str | None, guest: GuestQuery | None = None) -> tuple[Facts, Context]:
        view = self.view
        profiles = view.refresh([] if user is None else [user])
        facts, number = profiles.facts, UNNUMBERED if user is None else profiles.people[0].number
        if guest and (guest.events or guest.items):
            facts = with_visit(facts, guest, view.rule, view.items)
        evidence = Evidence(facts)
        return facts, Context(view, evidence, rate(evidence, view.rule, view.items.names), number)


def _chosen(option: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise InputError(fields.complaint(option, name, f"is unknown; the choices are {', '.join(choices)}"))
    return choices[name]


def _prediction(raw: float, support: int, strategy: str) -> replies.Prediction:
    return replies.Prediction(min(max(raw, 1.0), 5.0), raw, support, strategy)
