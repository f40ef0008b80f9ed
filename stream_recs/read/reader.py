"""The read path: each query sees the tables and its user's profile as of one commit."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from stream_recs.api import replies
from stream_recs.api.errors import InputError, StoreError
from stream_recs.api.events import readers
from stream_recs.api.events.times import write_time
from stream_recs.api.queries import (
    GuestQuery,
    NeighboursQuery,
    PairQuery,
    PredictQuery,
    RecommendQuery,
    SimilarQuery,
    UserQuery,
)
from stream_recs.api.rule import Rule
from stream_recs.model.description import describe, list_facts
from stream_recs.model.evidence import Evidence
from stream_recs.model.profiles import UNNUMBERED, Profiles
from stream_recs.model.ratings import SCALE, UNRATED, rate
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.totals import Total
from stream_recs.read.explanation import Explainer, causes_of
from stream_recs.read.filters import page, page_of_candidates, seen_items
from stream_recs.read.guests import with_visit
from stream_recs.read.other_users import group_of
from stream_recs.read.strategies import IMPERSONAL, PREDICTORS, RANKERS, REPEATING
from stream_recs.read.strategies.base import Context, totals
from stream_recs.read.strategies.item_item import adjusted_cosine
from stream_recs.read.strategies.similar import MEASURES
from stream_recs.read.strategies.user_user import neighbourhood
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.state import StaleRead
from stream_recs.store.views.caches import DENSE_ROWS_AT_ONCE
from stream_recs.store.views.catalogue import catalogue_of, details
from stream_recs.store.views.combined_view import view_of
from stream_recs.store.views.view import View

P = ParamSpec("P")
T = TypeVar("T")
_ATTEMPTS = 20
_WARM_ROWS = 2000  # which fit in the cache


class LargeProfile(Exception):
    """The user has more facts than the reader's `most_facts`."""


def consistent(answer: Callable[Concatenate["Reader", P], T]) -> Callable[Concatenate["Reader", P], T]:
    """Starts a query again if the journal was settled under it."""

    @wraps(answer)
    def attempt(reader: "Reader", /, *args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_ATTEMPTS):
            try:
                return answer(reader, *args, **kwargs)
            except StaleRead:
                continue
        raise StoreError(
            "the tables kept changing under the query, or the journal is damaged: try `stream-recs verify`"
        )

    return attempt


class Reader:
    """For one thread at a time."""

    def __init__(self, namespace: Namespace, first_rule: Rule) -> None:
        self.namespace = namespace
        self._first_rule = first_rule
        self._view: View | None = None
        self.most_facts = math.inf  # of a profile that it answers about
        self.has_small_catalogue = False  # as of the last list; any thread may read it

    @property
    def view(self) -> View:
        """A namespace that did not exist may have been created with other shards."""
        if not self._view or self._view.home is not self.namespace.home:
            self._view = view_of(self.namespace, self._first_rule)
        return self._view

    @consistent
    def recommend(self, query: RecommendQuery) -> replies.Recommendations:
        rank = _chosen("strategy", RANKERS, query.strategy)
        guest = query if isinstance(query, GuestQuery) else GuestQuery()
        if query.strategy not in IMPERSONAL and not (query.user or guest.events or guest.items or guest.candidates):
            raise InputError(f"user: is missing; the strategy {query.strategy} needs one, or a visit")
        profile, context = self._context(query.user, guest)
        view = self.view
        ranking = rank(context, query)
        unscored = set[str]()
        self.has_small_catalogue = view.is_narrow
        if guest.candidates is None:
            seen = seen_items(query, profile.facts, view.rule)
            ranked = page(view, query, ranking.tiers, seen[:0] if query.strategy in REPEATING else seen)
        else:
            ranked, unscored = page_of_candidates(view, query, ranking.tiers, guest.candidates)
        names = [name for _, name in ranked]
        reasons: Sequence[list[replies.Reason] | None] = [None] * len(names)
        if query.explain:
            scored = [name for name in names if name not in unscored]
            causes = dict(zip(scored, causes_of(ranking, [view.items.numbers[name] for name in scored]), strict=True))
            reasons = Explainer(context, guest.items).reasons([causes.get(name, []) for name in names])
        entries = zip(ranked, reasons, details(view, names), strict=True)
        return replies.Recommendations(
            query.strategy, [replies.Recommendation(name, score, why, **more) for (score, name), why, more in entries]
        )

    @consistent
    def similar(self, query: SimilarQuery) -> replies.SimilarItems:
        measure = _chosen("by", MEASURES, query.by)
        view = self.view
        view.refresh()
        item = view.items.numbers.get(query.item)
        if item is None:
            return replies.SimilarItems([])
        scores, support = measure(view, item)
        listed = np.flatnonzero(~np.isnan(scores) & (support >= query.min_support))
        ranked = page(view, query, [(listed, scores[listed])], np.array([item]))
        entries = zip(ranked, details(view, [name for _, name in ranked]), strict=True)
        return replies.SimilarItems(
            [
                replies.SimilarItem(name, score, int(support[view.items.numbers[name]]), **more)
                for (score, name), more in entries
            ]
        )

    @consistent
    def neighbours(self, query: NeighboursQuery) -> replies.Neighbours:
        users, *measures = (column[: query.n] for column in neighbourhood(self._context(query.user)[1], query))
        names = group_of(self.view, users).names
        return replies.Neighbours(list(map(replies.Neighbour, names, *(column.tolist() for column in measures))))

    @consistent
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

    @consistent
    def pair(self, query: PairQuery) -> replies.Pair:
        self.view.refresh()
        numbers = self.view.items.numbers
        if query.item in numbers and query.other in numbers:
            item = numbers[query.item]
            other = numbers[query.other]
            row = self.view.rows(Table.PAIRS, np.array([item]))
            count, total = (int(half.sum()) for half in unpack(row.cells[row.columns == other]))
            if count:
                cosine = adjusted_cosine(self.view, item, other)
                return replies.Pair(count, total / SCALE, total / (count * SCALE), cosine)
        return replies.Pair(0, 0.0, None, None)

    @consistent
    def user(self, query: UserQuery) -> replies.Profile:
        return replies.Profile(self._rated_items(self._context(query.user)[1]))

    @consistent
    def export(self, query: UserQuery) -> replies.Export:
        profile, context = self._context(query.user)
        (person,) = profile.people
        names = self.view.items.names
        facts = [
            replies.Fact(names[item], kind, time, amount)
            for item, kind, time, amount in list_facts(profile.facts, self.view.rule)
        ]
        erased = write_time(person.erased) if person.erased else None
        return replies.Export(
            query.user,
            person.name or query.user,
            list(person.guests),
            erased,
            self._rated_items(context),
            facts,
            len(profile.event_ids.owner),
        )

    @consistent
    def stats(self) -> replies.Stats:
        self.view.refresh()
        state = self.view.state
        (seen, _) = totals(self.view, Total.SEEN)
        (raters, _) = totals(self.view, Total.RATED)
        items = int(np.count_nonzero(seen))
        ratings = int(raters.sum())
        counts = (state.duplicates, state.ignored, state.rejected, state.lessons, state.skipped)
        return replies.Stats(state.events, state.users, items, ratings, *counts, self.namespace.connection.durable)

    @consistent
    def catch_up(self) -> None:
        """Reads the latest changes to the catalogue now, so that no list has to."""
        self.view.refresh()
        catalogue_of(self.view)

    @consistent
    def warm_up(self) -> None:
        """Reads the rows of a small catalogue's most rated items, which nearly every list needs."""
        self.view.refresh()
        self.has_small_catalogue = self.view.is_narrow
        if self.view.is_narrow:
            items = np.argsort(-totals(self.view, Total.RATED)[0])[: _WARM_ROWS // len(self.namespace.shards)]
            for at in range(0, len(items), DENSE_ROWS_AT_ONCE):
                for table in (Table.PAIRS, Table.SEQUENCES):
                    self.view.matrix(table, items[at : at + DENSE_ROWS_AT_ONCE])

    def _rated_items(self, context: Context) -> list[replies.RatedItem]:
        ratings = context.ratings
        evidence = describe(context.evidence, self.view.rule)
        names = [self.view.items.names[item] for item in ratings.item.tolist()]
        columns = (
            (-ratings.time).tolist(),
            names,
            ratings.rating.tolist(),
            ratings.in_window.tolist(),
            evidence,
            details(self.view, names),
        )
        return [
            replies.RatedItem(name, None if rating == UNRATED else rating / SCALE, in_window, measures, **more)
            for _, name, rating, in_window, measures, more in sorted(zip(*columns, strict=True))
        ]

    def _context(self, user: str | None, guest: GuestQuery | None = None) -> tuple[Profiles, Context]:
        """A guest who has been merged stands for their account."""
        view = self.view
        passed = {user}
        profile = view.refresh(user)
        while profile.people and (into := profile.people[0].into) and into not in passed:
            profile = view.refresh(into)
            passed.add(into)
        if len(profile.facts) > self.most_facts:
            raise LargeProfile
        if guest and (guest.events or guest.items):
            profile = replace(profile, facts=with_visit(profile.facts, guest, view.rule, view.items))
        evidence = Evidence(profile.facts)
        number = UNNUMBERED if user is None else profile.people[0].number
        return profile, Context(view, evidence, rate(evidence, view.rule, view.items.names), number)


def _chosen(option: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise InputError(readers.complaint(option, name, f"is unknown; the choices are {', '.join(choices)}"))
    return choices[name]


def _prediction(raw: float, support: int, strategy: str) -> replies.Prediction:
    return replies.Prediction(min(max(raw, 1.0), 5.0), raw, support, strategy)
