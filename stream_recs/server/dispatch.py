"""Answers each query where it cannot hold up the others.

Ordinary and medium queries share one thread and its cache. They wait in groups, and a group has only one query at the
thread at a time, so a thousand from one group delay the others no more than one does. The groups are each user's
ordinary queries, the ordinary ones that name no user, and the medium ones; the browser key has groups of its own.
Costly queries go to another process.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from stream_recs.api import queries
from stream_recs.api.errors import StoreError
from stream_recs.api.settings import Settings
from stream_recs.read.options import checked_query, each_list
from stream_recs.read.reader import Reader
from stream_recs.server import limits
from stream_recs.server.access import check_public_options
from stream_recs.server.costly import CostlyProcess
from stream_recs.server.requests import SMALL_BYTES, options_in, parameters_in
from stream_recs.server.threads import WAIT_SECONDS, WorkerThread
from stream_recs.store.views.view import TooCostly

_ORDINARY_BYTES = 4 << 10
_ORDINARY_ITEMS = 50
_MEDIUM_ITEMS = 1500  # listed, passed over and given, together
_MOST_FACTS = 50_000  # in a profile; any query about a larger one is costly
_EXPLAINED_ITEM_COST = 3  # an item with its explanation counts as this many
_BOOST_COST = 5
_MEDIUM_CAPPED_PAGES = 20
_NEIGHBOURHOOD_MEASURES = ("adjusted-cosine", "also-viewed", "also-bought")
Answer = Callable[[Reader, Any], object]
_IN_STEPS: dict[Answer, Answer] = {Reader.recommend: Reader.recommend_in_steps, Reader.similar: Reader.similar_in_steps}


class Cost(Enum):
    ORDINARY = auto()
    MEDIUM = auto()
    COSTLY = auto()


@dataclass(frozen=True, slots=True)
class Question:
    """A query as it came, not parsed yet."""

    kind: type[queries.Query]
    answer: Answer
    parameters: bytes
    body: bytes
    is_public: bool
    token_user: str | None = None

    @property
    def size(self) -> int:
        return len(self.parameters) + len(self.body)

    def parsed(self, settings: Settings) -> queries.Query:
        """The checked query, within the browser key's limits if it came with that key."""
        given = parameters_in(self.parameters, self.kind) | options_in(self.body)
        if not self.is_public:
            return checked_query(settings, self.kind, given)
        if self.token_user and given.get("user") is None:
            given["user"] = self.token_user
        lists = each_list(given) if self.kind is queries.ListsQuery else [given]
        for own in (given, *lists):
            check_public_options(own, self.token_user)
            limits.check_browser_lists(own)
        query = checked_query(settings, self.kind, given, is_public=True)
        checked: Sequence[Any] = query.lists if isinstance(query, queries.ListsQuery) else [query]
        for one in checked:
            limits.check_browser_query(one)
        return query

    def encoded_answer(self, settings: Settings, reader: Reader) -> bytes:
        return msgspec.json.encode(self.answer(reader, self.parsed(settings)))


class Answerer:
    def __init__(self, settings: Settings, reader: Reader, thread: WorkerThread, costly: CostlyProcess) -> None:
        """`reader` is used only on `thread`."""
        self._settings = settings
        self._reader = reader
        self._reader.most_facts = _MOST_FACTS
        self._reader.is_too_costly = lambda query: self._cost_of(query) is Cost.COSTLY
        self._query_thread = thread
        self._costly = costly
        self._parse_thread = WorkerThread("long queries")
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def answer(self, question: Question) -> object:
        if question.size > SMALL_BYTES and not question.is_public:
            return await self._in_costly_process(question)
        if question.size > _ORDINARY_BYTES:
            query = await self._parse_thread.run(question.parsed, self._settings)
        else:
            query = question.parsed(self._settings)
        cost = self._cost_of(query)
        if cost is not Cost.COSTLY:
            user = getattr(query, "user", None)
            group = (question.is_public, user if cost is Cost.ORDINARY else cost)
            answer = _IN_STEPS.get(question.answer, question.answer)
            ask = partial(self._query_thread.run, answer, self._reader, query, user=user)
            with suppress(TooCostly):  # as its profile or its placement may turn out to be
                return await self._in_turn(group, ask)
        if question.is_public:
            return await self._in_turn(Cost.COSTLY, partial(self._in_costly_process, question))
        return await self._in_costly_process(question)

    def _cost_of(self, query: queries.Query) -> Cost:
        return cost_of(query, small_catalogue=self._reader.has_small_catalogue)

    async def _in_turn(self, group: Hashable, ask: Callable[[], Awaitable[object]]) -> object:
        """Asks once no other query of the group is being answered."""
        turn = self._turns.setdefault(group, asyncio.Lock())
        try:
            async with asyncio.timeout(WAIT_SECONDS) if turn.locked() else nullcontext():
                await turn.acquire()
        except TimeoutError:
            raise StoreError("too many queries are waiting, or Redis is slow to answer") from None
        try:
            return await ask()
        finally:
            turn.release()

    async def _in_costly_process(self, question: Question) -> msgspec.Raw:
        with self._costly.room_for(question.size):
            return msgspec.Raw(await self._costly.run(question.encoded_answer))


def cost_of(query: queries.Query, *, small_catalogue: bool) -> Cost:
    """A query's cost. One that reads other users' profiles, or describes a whole profile, is costly at any size."""
    if isinstance(query, (queries.RecommendQuery, queries.SimilarQuery)) and not isinstance(query, queries.WhyQuery):
        return _cost_of_list(query, small_catalogue)
    if isinstance(query, queries.ListsQuery):
        costs = {_cost_of_list(own, small_catalogue) for own in query.lists}
        return Cost.COSTLY if Cost.COSTLY in costs else Cost.MEDIUM if Cost.MEDIUM in costs else Cost.ORDINARY
    if isinstance(query, queries.PredictQuery) and query.strategy in ("slope-one", "item-mean"):
        return Cost.ORDINARY
    return Cost.COSTLY


def _cost_of_list(query: queries.RecommendQuery | queries.SimilarQuery, small_catalogue: bool) -> Cost:
    strategy = query.strategy if isinstance(query, queries.RecommendQuery) else "similar"
    reads_long_rows = strategy == "slope-one" and not small_catalogue
    if reads_long_rows or strategy in limits.NEIGHBOURHOOD_STRATEGIES or query.by in _NEIGHBOURHOOD_MEASURES:
        return Cost.COSTLY
    if query.limit_per and query.offset // query.n > _MEDIUM_CAPPED_PAGES:
        return Cost.COSTLY
    listed = query.n
    given = len(query.exclude) + len(query.seen_types) + len(query.pin) + _BOOST_COST * len(query.boost)
    if isinstance(query, (queries.ListQuery, queries.SimilarListQuery)):
        given += len(query.events) + len(query.items) + len(query.candidates or ())
        if query.candidates is not None:
            listed = min(listed, len(query.candidates))
    if query.explain:
        listed *= _EXPLAINED_ITEM_COST
    return _cost_by_items(query.offset + given + listed)


def _cost_by_items(count: int) -> Cost:
    if count <= _ORDINARY_ITEMS:
        return Cost.ORDINARY
    return Cost.MEDIUM if count <= _MEDIUM_ITEMS else Cost.COSTLY
