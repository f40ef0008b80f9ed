"""What calls return. HTTP, `--json` and Python all use these shapes."""

import builtins
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from msgspec import Struct

from stream_recs.api.tabular import Tabular

RETRY_ADVICE = "; send the events in `retry` again"  # from here on, an error is for callers of the HTTP API
T = TypeVar("T")
Entry = TypeVar("Entry", bound="Recommendation | SimilarItem")


class Rejection(Struct, frozen=True):
    index: int
    error: str


class Receipt(Struct, frozen=True):
    """Each event counts in exactly one of the four."""

    accepted: int
    duplicates: int
    ignored: int
    rejected: list[Rejection]


class Refusal(Receipt, frozen=True):
    """Every event was rejected. `error` repeats the first cause."""

    error: str


class PartialReceipt(Receipt, frozen=True):
    """The store failed part of the way. Send the events at the indexes in `retry` again."""

    error: str
    retry: list[int]


class Reason(Struct, frozen=True, omit_defaults=True):
    """A part of an item's score. `item` is the user's own item that it comes from, if any."""

    text: str
    amount: float
    item: str | None = None


class Recommendation(Struct, frozen=True, omit_defaults=True):
    item: str
    score: float
    explanation: list[Reason] | None = None
    title: str | None = None
    data: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None


class _Listing(Generic[T]):
    """Lets Python code treat a reply as its list of items."""

    __slots__ = ()
    items: list[T]

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> T:
        return self.items[index]


class _Page(_Listing[Entry], Tabular):
    """Two are equal if they have the same entries, though each has an id of its own."""

    __slots__ = ()

    def to_rows(self) -> list[dict[str, Any]]:
        """The rank, item and score; then the title, each attribute and the explanation, if any entry has them."""
        rows = []
        for rank, entry in enumerate(self.items, 1):
            reasons = entry.explanation and "; ".join(reason.text for reason in entry.explanation)
            more = {"title": entry.title, **(entry.attributes or {}), "explanation": reasons}
            rows.append(
                {"rank": rank, "item": entry.item, "score": entry.score}
                | {name: one for name, one in more.items() if one is not None}
            )
        names = dict.fromkeys(name for row in rows for name in row)
        return [names | row for row in rows]

    def _column_names(self) -> list[str]:
        return ["rank", "item", "score"]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Page) and self.items == other.items

    __hash__ = None  # type: ignore[assignment]


class Recommendations(_Page[Recommendation], Struct, frozen=True, eq=False):
    """Best first, ties by item id. Events send `list` back, and `next` is the cursor of the following page."""

    strategy: str
    items: builtins.list[Recommendation]
    list: str
    next: str | None
    variant: str | None


class Lists(Struct, frozen=True):
    """In the order asked. No item is in two of them."""

    lists: list[Recommendations]


class SimilarItem(Struct, frozen=True, omit_defaults=True):
    """`support` is the number of users who have both items. A browser is not told how many bought both."""

    item: str
    score: float
    support: int | None = None
    title: str | None = None
    data: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    explanation: list[Reason] | None = None


class SimilarItems(_Page[SimilarItem], Struct, frozen=True, eq=False):
    """The same for similar items."""

    items: builtins.list[SimilarItem]
    list: str
    next: str | None
    variant: str | None


class Why(Struct, frozen=True):
    """An item's `rank` in a list, from 1; or else the `rule` that keeps it out. `text` says either in words."""

    item: str
    rank: int | None
    rule: str | None
    text: str
    score: float | None = None


class Neighbour(Struct, frozen=True):
    """`weight` is the similarity, shrunk for a small `overlap` of items."""

    user: str
    similarity: float
    weight: float
    overlap: int


class Neighbours(Struct, frozen=True):
    """Largest |weight| first, ties by user id."""

    neighbours: list[Neighbour]


class Prediction(Struct, frozen=True):
    """`rating` is `raw` clamped to 1..5. Without evidence, `strategy` names the mean that stands in."""

    rating: float | None
    raw: float | None
    support: int
    strategy: str | None


class Pair(Struct, frozen=True):
    """Over the users who rated both items: their number, and the sum and mean of `item`'s rating less `other`'s."""

    count: int
    sum: float
    deviation: float | None
    adjusted_cosine: float | None


class RatedItem(Struct, frozen=True, omit_defaults=True):
    item: str
    rating: float | None
    in_window: bool
    evidence: dict[str, float | str]
    title: str | None = None
    data: dict[str, Any] | None = None


class Profile(Struct, frozen=True):
    """Most recently touched first."""

    items: list[RatedItem]


class Fact(Struct, frozen=True):
    """One stored record: a kind of event on an item, its latest time and its amount."""

    item: str
    kind: str
    time: str
    amount: float


class TrailEntry(Struct, frozen=True, omit_defaults=True):
    """One stored record of what was shown or done: a `showing` of an item in a half hour, a `day` of impressions, a
    `click`, a `purchase` or a `refund`. The amount is its impressions or its units.
    """

    kind: str
    time: str
    item: str | None = None
    amount: float | None = None
    placement: str | None = None
    variant: str | None = None
    price: float | None = None
    currency: str | None = None


class Export(Struct, frozen=True, omit_defaults=True):
    """All that is held on one user. Event ids are kept only as digests, so they are counted."""

    user: str
    account: str  # the same, unless the user was merged into another
    guests: list[str]
    erased: str | None
    items: list[RatedItem]
    facts: list[Fact]
    event_ids: int
    trail: list[TrailEntry] = []


class Done(Struct, frozen=True):
    ok: bool = True


class Erasure(Done, frozen=True):
    found: bool = True  # whether anything was held on the user


class CatalogueItem(Struct, frozen=True, omit_defaults=True):
    """An entry as it could be put again. A search gives only the title, and the number of the item's `users`."""

    item: str
    users: int | None = None
    title: str | None = None
    description: str | None = None
    categories: list[str] | None = None
    family: str | None = None
    attributes: dict[str, Any] | None = None
    available: bool | None = None
    published: str | None = None
    expires: str | None = None
    data: dict[str, Any] | None = None
    vector: list[float] | None = None


class CatalogueItems(Struct, _Listing[CatalogueItem], frozen=True):
    items: list[CatalogueItem]


class Deletion(Done, frozen=True):
    found: bool = True  # whether the store knew of it


class ItemsReceipt(Struct, frozen=True):
    accepted: int
    rejected: list[Rejection]


class ItemsRefusal(ItemsReceipt, frozen=True):
    """Every entry was rejected. `error` repeats the first cause."""

    error: str


class Stats(Struct, frozen=True, omit_defaults=True):
    events: int
    users: int
    items: int
    ratings: int
    duplicates: int
    ignored: int
    rejected: int
    lessons: int  # events that `auto` has learned its weights from
    skipped: int  # by a worker's mapping or `--since`
    impressions: int = 0  # among the events
    unreadable: int = 0  # events that went in without a `list`, `price` or `currency` that could not be read
    durable: bool | None = None  # whether Redis keeps an append-only file; absent if it does not say
    lag: dict[str, int] | None = None  # with Kafka: by partition, the records that are not applied yet
    lag_error: str | None = None


class Difference(Struct, frozen=True):
    """How far a stored cell is from what the profiles give."""

    table: str
    row: str
    item: str
    count: int
    sum: int


class Verification(Struct, frozen=True):
    ok: bool
    users: int
    cells: int
    differences: int
    examples: list[Difference]
