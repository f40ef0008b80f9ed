"""The names and shapes that need no flags. Supporting another export is adding a row here."""

from dataclasses import dataclass, field
from typing import Any

from stream_recs.api.events import FIELDS
from stream_recs.api.type_names import plain


def _table(**meanings: str) -> dict[str, str]:
    return {plain(name): meaning for meaning, names in meanings.items() for name in names.split()}


COLUMNS = _table(**{name: f"{name} {field.column_names}" for name, field in FIELDS.items()})
del COLUMNS["price"]  # which beside a unit price is the line's total
# These count only where a field has none of the above.
SECOND_CHOICES = _table(
    user="session sessionid usersession anonymousid username customer visitor",
    item="product isbn asin",
    type="action",
    time="date ts createdat",
    price="price",
)


@dataclass(frozen=True)
class Shape:
    """A known export: it has one column from each of `needs`, and is read with these mapping options."""

    name: str
    needs: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)
    untyped: bool = False  # it applies only where there is no column for the type or a rating


_SPOTIFY = {
    "constant": {"user": "me", "type": "play", "duration": 180_000},
    "seconds_unit": "ms",
    "skip_itemless": True,
}
SHAPES = (
    Shape(
        "Spotify's extended streaming history",
        ("msplayed", "mastermetadatatrackname spotifytrackuri"),
        _SPOTIFY
        | {
            "user": "username",
            "item": "spotify_track_uri|master_metadata_album_artist_name+master_metadata_track_name",
            "time": "ts",
            "seconds": "ms_played",
        },
    ),
    Shape(
        "Spotify's streaming history",
        ("msplayed", "endtime"),
        _SPOTIFY | {"item": "artistName+trackName", "time": "endTime", "seconds": "msPlayed"},
    ),
    Shape(
        "Snowplow events",
        ("domainuserid", "event"),
        {
            "user": "user_id|domain_userid",
            "item": "ti_sku|se_label|page_urlpath",
            "type": "se_action|event",
            "time": "derived_tstamp|collector_tstamp",
            "id": "event_id",
            "quantity": "ti_quantity",
            "price": "ti_price",
            "currency": "ti_currency",
            "skip_type": ("page_ping", "transaction", "unstruct"),
            "skip_itemless": True,
        },
    ),
    Shape(
        "Segment events",
        (
            "anonymousid messageid properties traits",
            "userid anonymousid",
            "properties traits context receivedat messageid",
        ),
        {
            "user": "userId|anonymousId",
            "item": "properties.product_id|properties.productId|properties.sku|product_id|sku",
            "type": "event|type",
            "time": "timestamp|originalTimestamp|receivedAt",
            "id": "messageId|id",
            "quantity": "properties.quantity|quantity",
            "value": "properties.rating|rating",
            "price": "properties.price|price",
            "currency": "properties.currency|currency",
            "each": "properties.products",
            "rename_type": {"product reviewed": "rate"},
            "skip_type": (
                "page",
                "screen",
                "product list viewed",
                "product list filtered",
                "product removed",
                "cart viewed",
                "checkout started",
                "order updated",
            ),
            "skip_itemless": True,
        },
    ),
    Shape(
        "order lines",
        (
            "quantity qty",
            "invoiceno invoice invoicedate orderid orderno ordernumber orderdate"
            " unitprice price customerid stockcode sku",
        ),
        {"constant": {"type": "purchase"}},
        untyped=True,
    ),
    Shape(
        "play counts",
        ("weight", "artistid trackid songid"),
        {"constant": {"type": "play"}, "quantity": "weight"},
        untyped=True,
    ),
    Shape(
        "play counts", ("plays playcount",), {"constant": {"type": "play"}, "quantity": "plays|playcount"}, untyped=True
    ),
)

# Files with no header: what their rows look like, and the names of their columns.
HEADERLESS = ((r"\d+(\t|::)\d+\1[0-5](\.\d+)?\1\d+", ("user", "item", "rating", "timestamp")),)

CATALOGUE_COLUMNS = {name: "item" for name, field in COLUMNS.items() if field == "item"} | _table(
    title="title name productname itemname",
    description="description",
    family="family itemgroupid parentid parentsku",
    vector="vector embedding",
    categories="categories category genres genre",
    available="available instock",
    published="published publishedat releasedate",
    expires="expires expiresat",
)
CATALOGUE_SECOND_CHOICES = _table(item="id isbn asin", categories="tags")
