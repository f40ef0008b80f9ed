"""Answers queries. Each sees the tables and its user's profile as of one commit."""

import math
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
from msgspec.structs import asdict, replace

from stream_recs.api import replies
from stream_recs.api.errors import InputError, StoreError
from stream_recs.api.placements import Placement, Placements
from stream_recs.api.queries import (
    ItemsQuery,
    ListQuery,
    ListsQuery,
    NeighboursQuery,
    PairQuery,
    PredictQuery,
    RecommendQuery,
    SimilarQuery,
    UserQuery,
    WhyQuery,
)
from stream_recs.api.rule import Rule
from stream_recs.model.profiles import Profiles
from stream_recs.model.ratings import SCALE
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.read import profiles
from stream_recs.read.adjusted_cosines import adjusted_cosine
from stream_recs.read.context import Context
from stream_recs.read.cursors import packed_digests
from stream_recs.read.entries import catalogue_items
from stream_recs.read.lists import Unmigrated, listing_of, open_list
from stream_recs.read.options import chosen
from stream_recs.read.other_users import group_of
from stream_recs.read.pipeline import make_page, making_page
from stream_recs.read.predictions import predict
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.page import Page
from stream_recs.read.stages.profile import load_context
from stream_recs.read.steering import check_placement
from stream_recs.read.strategies import PREDICTORS
from stream_recs.read.strategies.user_user import neighbourhood
from stream_recs.read.totals import totals_of
from stream_recs.read.why import why
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.state import StaleRead
from stream_recs.store.upkeep.migration import migrate
from stream_recs.store.views.combined_view import view_of
from stream_recs.store.views.placements import placements_of
from stream_recs.store.views.view import View

P = ParamSpec("P")
T = TypeVar("T")
_ATTEMPTS = 20
_EVENTS_WORTH_COMPILING = 25_000


def consistent(answer: Callable[Concatenate["Reader", P], T]) -> Callable[Concatenate["Reader", P], T]:
    """Starts a query again if the journal was compacted under it."""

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
        self.most_facts = math.inf  # of a profile that it answers about
        self.is_too_costly: Callable[[ListQuery], bool] = lambda _: False  # once its placement is known
        self.has_small_catalogue = False  # as of the last list; any thread may read it
        self._first_rule = first_rule
        self._view: View | None = None

    @property
    def view(self) -> View:
        """The view of the namespace's shards, made anew if the namespace has since been created with others."""
        if not self._view or self._view.home is not self.namespace.home:
            self._view = view_of(self.namespace, self._first_rule)
        self._view.most_facts = self.most_facts
        self._view.serves_many = self.most_facts < math.inf
        return self._view

    @property
    def is_worth_compiling(self) -> bool:
        """Whether the store, as it was last seen, is more than a trial. Any thread may ask."""
        return self._view is not None and self._view.state.events >= _EVENTS_WORTH_COMPILING

    @contextmanager
    def together(self, users: Collection[str]) -> Iterator[None]:
        """Queries that are waiting already, for these users, may share one read of the store within this."""
        with ExitStack() as stack:
            with suppress(StaleRead, StoreError):  # each query then finds that by itself
                stack.enter_context(self.view.reading_ahead(users))
            yield

    def recommend(self, query: RecommendQuery) -> replies.Recommendations:
        return self._at_once(_as_list_query(query), _recommendations)

    def recommend_in_steps(self, query: RecommendQuery) -> Generator[None, None, replies.Recommendations]:
        return self._in_steps(_as_list_query(query), _recommendations)

    def similar(self, query: SimilarQuery) -> replies.SimilarItems:
        return self._at_once(_as_list_of_similar(query), _similar_items)

    def similar_in_steps(self, query: SimilarQuery) -> Generator[None, None, replies.SimilarItems]:
        return self._in_steps(_as_list_of_similar(query), _similar_items)

    @consistent
    def _at_once(self, query: ListQuery, reply: Callable[[Context, Ranking, Page], T]) -> T:
        context = self.open_list(query)
        return reply(context, *make_page(context))

    def _in_steps(self, query: ListQuery, reply: Callable[[Context, Ranking, Page], T]) -> Generator[None, None, T]:
        """The same, with pauses for other queries. If one of those moves the view, it starts again without any."""
        view = self.view
        if query.explain or view.is_large:  # it would rely on the cache's rows staying put, or hold much memory
            return self._at_once(query, reply)
        with suppress(StaleRead):
            context = self.open_list(query)
            state = view.state
            yield
            steps = making_page(context)
            while self._view is view and view.state is state:
                if made := next(steps):
                    return reply(context, *made)
                yield
        return self._at_once(query, reply)

    def lists(self, query: ListsQuery) -> replies.Lists:
        """Each list leaves out the items of those before it, as a cursor's page does."""
        lists = []
        listed = b""
        for own in query.lists:
            lists.append(self.recommend(replace(own, origin=replace(own.origin, listed=listed))))
            listed += packed_digests([entry.item for entry in lists[-1]])
        return replies.Lists(lists)

    @consistent
    def why(self, query: WhyQuery) -> replies.Why:
        return why(self.open_list(query), query.about)

    def open_list(self, query: ListQuery, profile: Profiles | None = None) -> Context:
        view = self.view
        try:
            context = open_list(view, query, self.is_too_costly, profile)
        except Unmigrated:
            for shard in self.namespace.shards:
                migrate(shard)
            raise StaleRead from None
        self.has_small_catalogue = view.is_narrow
        return context

    @consistent
    def items(self, query: ItemsQuery) -> replies.CatalogueItems:
        view = self.view
        view.refresh()
        return replies.CatalogueItems(catalogue_items(view, query.item))

    @consistent
    def placements(self) -> Placements:
        view = self.view
        view.refresh()
        placements = [placement.as_given for placement in placements_of(view).values()]
        warnings = []
        for placement in placements:
            try:
                check_placement(view, placement)
            except InputError as error:
                warnings.append(str(error))
        return Placements(placements, warnings)

    @consistent
    def check_placements(self, placements: Sequence[Placement]) -> None:
        """Raises `InputError` for one that does not fit the catalogue."""
        self.view.refresh()
        for placement in placements:
            check_placement(self.view, placement)

    @consistent
    def neighbours(self, query: NeighboursQuery) -> replies.Neighbours:
        context = load_context(self.view, ListQuery(query.user))
        near = neighbourhood(context, query)
        names = group_of(self.view, near.users[: query.n]).names
        rows = zip(names, near.similarity.tolist(), near.weight.tolist(), near.overlap.tolist(), strict=False)
        return replies.Neighbours([replies.Neighbour(*row) for row in rows])

    @consistent
    def predict(self, query: PredictQuery) -> replies.Prediction:
        predictor = chosen("strategy", PREDICTORS, query.strategy)
        return predict(load_context(self.view, ListQuery(query.user)), predictor, query)

    @consistent
    def pair(self, query: PairQuery) -> replies.Pair:
        view = self.view
        view.refresh()
        item, other = view.numbers_of([query.item, query.other]).tolist()
        if item >= 0 and other >= 0:
            row = view.rows(Table.PAIRS, np.array([item]))
            count, total = (int(half.sum()) for half in unpack(row.cells[row.columns == other]))
            if count:
                return replies.Pair(count, total / SCALE, total / (count * SCALE), adjusted_cosine(view, item, other))
        return replies.Pair(0, 0.0, None, None)

    @consistent
    def user(self, query: UserQuery) -> replies.Profile:
        return replies.Profile(profiles.rated_items(load_context(self.view, ListQuery(query.user))))

    @consistent
    def export(self, query: UserQuery) -> replies.Export:
        return profiles.export(self.view, query.user)

    @consistent
    def stats(self) -> replies.Stats:
        view = self.view
        view.refresh()
        return replies.Stats(
            events=view.state.events,
            users=view.state.users,
            items=int(np.count_nonzero(totals_of(view).users)),
            ratings=int(totals_of(view).raters.sum()),
            duplicates=view.state.duplicates,
            ignored=view.state.ignored,
            rejected=view.state.rejected,
            lessons=view.state.lessons,
            skipped=view.state.skipped,
            impressions=view.state.impressions,
            unreadable=view.state.unreadable,
            durable=self.namespace.connection.durable,
        )


def _as_list_query(query: RecommendQuery) -> ListQuery:
    return query if isinstance(query, ListQuery) else ListQuery(**asdict(query))


def _as_list_of_similar(query: SimilarQuery) -> ListQuery:
    query = replace(query, origin=replace(query.origin, is_of_similar=True))
    return ListQuery(strategy="similar", **asdict(query))


def _recommendations(context: Context, ranking: Ranking, page: Page) -> replies.Recommendations:
    entries, list_id, cursor, variant = listing_of(context, ranking, page)
    items = [replies.Recommendation(**entry) for entry in entries]
    return replies.Recommendations(context.query.strategy, items, list_id, cursor, variant)


def _similar_items(context: Context, ranking: Ranking, page: Page) -> replies.SimilarItems:
    entries, list_id, cursor, variant = listing_of(context, ranking, page)
    if context.strategy.support and not context.hides_counts:
        support = context.strategy.support(context)
        numbers = context.view.numbers_of([entry["item"] for entry in entries]).tolist()
        for entry, item in zip(entries, numbers, strict=True):
            entry["support"] = int(support[item]) if 0 <= item < len(support) else 0
    return replies.SimilarItems([replies.SimilarItem(**entry) for entry in entries], list_id, cursor, variant)
