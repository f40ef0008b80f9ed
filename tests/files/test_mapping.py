"""Every row here is made up, in the shape of the export that it names."""

import json

import pytest

from stream_recs.api.errors import InputError, LogError
from tests.support.logs import causes_of, events_of

WHEN = "2023-11-14T22:13:20Z"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def event(kind, user="7", item="9", time=WHEN, **more):
    return {"user": user, "item": item, "type": kind, **({"time": time} if time else {}), **more}


SEGMENT = {"type": "track", "anonymousId": "guest", "userId": "7", "timestamp": WHEN, "messageId": "m"}
SPOTIFY = {"ts": WHEN, "ms_played": 90_000, "master_metadata_track_name": "Song", "spotify_track_uri": "9"}
SHAPES = {
    "MovieLens, ::": ("7::9::4::1700000000\n", [event("rate", value=4)]),
    "MovieLens, CSV": ("userId,movieId,rating,timestamp\n7,9,0.5,1700000000\n", [event("rate", value=0.5)]),
    "Personalize": (
        "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\n7,9,1700000000,Watch,80\n7,9,1700000000,rating,2\n",
        [event("play"), event("rate", value=2)],
    ),
    "RetailRocket": (
        "timestamp,visitorid,event,itemid,transactionid\n"
        + "".join(f"1700000000000,7,{kind},9,\n" for kind in ("view", "addtocart", "transaction")),
        [event("click"), event("save"), event("purchase")],
    ),
    "order lines": (
        "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID\n1,9,6,11/14/2023 22:13:20,7\nC2,9,-2,,7\n",
        [event("purchase", quantity=6), event("refund", time=None, quantity=2)],
    ),
    "Last.fm": ("userID\tartistID\tweight\n7\t9\t130\n", [event("play", time=None, quantity=130)]),
    "a session, with no user": ("session_id,sku,action\n7,9,buy\n", [event("purchase", time=None)]),
    "a session beside a user": ("sessionId,personId,contentId,eventType\ns,7,9,BOOKMARK\n", [event("save", time=None)]),
    "Segment": (
        lines(
            SEGMENT | {"event": "Product Viewed", "userId": None, "properties": {"product_id": 9}},
            {"type": "identify", "userId": 7, "traits": {}},
            SEGMENT | {"event": "Signed Up", "properties": {}},
            SEGMENT
            | {"event": "Order Completed", "properties": {"products": [{"sku": "9", "quantity": 2}, {"sku": "x"}]}},
        ),
        [event("click", "guest", id="m"), event("purchase", id="m", quantity=2), event("purchase", item="x", id="m")],
    ),
    "Snowplow": (
        "event,user_id,domain_userid,collector_tstamp,page_urlpath,ti_sku,se_action,se_label\n"
        "page_view,,7,2023-11-14 22:13:20.000,9,,,\npage_ping,,7,2023-11-14 22:13:30.000,9,,,\n"
        "struct,7,d,2023-11-14 22:13:20.000,/cart,,add-to-cart,9\ntransaction_item,7,d,2023-11-14 22:13:20.000,/,9,,\n",
        [event("click"), event("save"), event("purchase")],
    ),
    "Spotify, extended": (
        json.dumps([SPOTIFY, SPOTIFY | {"master_metadata_track_name": None, "spotify_track_uri": None}], indent=2),
        [event("play", "me", seconds=90, duration=180)],
    ),
    "Spotify": (
        json.dumps([{"endTime": "2023-11-14 22:13", "artistName": "Band", "trackName": "Song", "msPlayed": 500}]),
        [event("play", "me", "Band - Song", "2023-11-14T22:13:00Z", seconds=0.5, duration=180)],
    ),
    "only like Segment": (
        lines({"messageId": "m", "userId": 7, "itemId": 9, "event": "like"}),
        [event("like", time=None, id="m")],
    ),
    "an event with keys of its own": (lines(event("click", sku="x", timestamp=5)), [event("click")]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_known_shapes_need_no_flags(read, shape):
    content, expected = SHAPES[shape]
    assert (events_of(log := read(content)), causes_of(log)) == (expected, [])


@pytest.mark.parametrize(
    ("content", "mapping", "expected"),
    [
        (
            '7,"9",play,2.5,0\n',
            {"user": 1, "item": "2", "type": 3, "quantity": 4},
            event("play", time=None, quantity=2.5),
        ),
        ("who,what,n\n7,9,1\n", {"user": 1, "item": 2, "type": "like"}, event("like", time=None)),
        (
            "Who,What\nx,y\n",
            {"user": "who", "item": "WHAT", "constant": {"type": "save"}},
            event("save", "x", "y", None),
        ),
        ("user,customer_id,item,type\nx,7,9,like\n", {"user": "customer_id"}, event("like", time=None)),
        ("user,item,type,time\n7,9,like,soon\n", {"time": ""}, event("like", time=None)),
        (
            lines({"who": {"id": 7}, "cart": [{"sku": 9}], "kind": 2}),
            {"user": "who.id", "item": "cart.0.sku", "type": "kind", "rename_type": {"2": "Save"}},
            event("save", time=None),
        ),
        (json.dumps({"events": [event("like")]}, indent=1), {"each": "events"}, event("like")),
        (
            lines({"orders": [{"user": 7, "lines": [{"sku": 9}]}]}),
            {"each": "orders.lines", "type": "save"},
            event("save", time=None),
        ),
        ("user,item,type,date,time\n7,9,like,14.11.2023,22:13:20\n", {"time": "date+time"}, event("like")),
        (lines(event("like", time=20231114221320)), {}, event("like")),
        ("user,item,type\n7,9,like\n7,,Ad Shown\n", {"skip_type": ["ad shown"]}, event("like", time=None)),
        ("user,item,rating\n7,9,5.5\n", {"rating_scale": "1-10"}, event("rate", time=None, value=3)),
        (
            "user,item,type,t\n7,9,play,1.5\n",
            {"seconds": "t", "seconds_unit": "min"},
            event("play", time=None, seconds=90),
        ),
        ("user,item,type,time\n7,9,like,2023-11-14 23:13:20\n", {"time_zone": "Europe/Paris"}, event("like")),
        (f"user,item,type,time\n7,9,like,{WHEN}\n", {"time_zone": "Europe/Paris"}, event("like")),
        ("user,item,type,time\n7,9,like,221320 231114\n", {"time_format": "%H%M%S %y%m%d"}, event("like")),
        ("user,item,type,time\n7,9,like,45244.925926\n", {"time_format": "excel"}, event("like")),
    ],
)
def test_options(read, content, mapping, expected):
    assert (events_of(log := read(content, **mapping)), causes_of(log)) == ([expected], [])


def times(read, *texts, **mapping):
    log = read("user;item;type;time\n" + "".join(f"a;b;like;{text}\n" for text in texts), **mapping)
    return [one["time"][:16] for one in events_of(log)]


@pytest.mark.parametrize(
    "text",
    [
        "25.03.2024 14:05",
        "25-03-2024 14:05",
        "202403251405",
        "20240325140500",
        "3/25/2024 2:05 PM",
        "3/25/24 14:05",
        "2024/03/25 14:05:00",
        "2024-3-25 14:05",
        "25-Mar-2024 14:05",
        "March 25, 2024 2:05pm",
        "Mon, 25 Mar 2024 15:05:00 +0100",
        "2024-03-25 14:05:00.000000 UTC",
    ],
)
def test_dates_as_people_write_them(read, text):
    assert times(read, text) == ["2024-03-25T14:05"]


def test_the_order_of_day_and_month_is_decided_once_for_the_column(read, monkeypatch):
    monkeypatch.setattr("stream_recs.files.formats.files._BLOCK_CHARACTERS", 1)
    assert times(read, *["12/1/2010 8:26"] * 60, "12/13/2010")[0] == "2010-12-01T08:26"
    assert times(read, *["12/1/2010 8:26"] * 60, "13/1/2010")[0] == "2010-01-12T08:26"
    assert times(read, "12/1/2010 8:26", time_format="day-first") == ["2010-01-12T08:26"]
    assert times(read, "1/1/2010") == ["2010-01-01T00:00"]
    for ambiguous in (["12/1/2010"], ["12/1/2010", "13/1/2010", "1/13/2010"]):
        with pytest.raises(LogError, match=r"'12/1/2010' can be read in two ways.*--time-format day-first"):
            times(read, *ambiguous)


def test_the_decimal_mark_is_decided_once_too(read):
    def quantities(*texts, **mapping):
        return read(
            "user;item;type;quantity\n" + "".join(f"a;b;play;{text}\n" for text in texts), **mapping
        ).events.quantity.tolist()

    assert quantities("1.200", "2,5") == [1200, 2.5]
    assert quantities("1.200", "2.5") == [1.2, 2.5]
    assert quantities("1,200", "1,300.5", "2 000") == [1200, 1300.5, 2000]
    assert quantities("1,200", decimal="comma") == [1.2]
    with pytest.raises(LogError, match=r"'1.200' can be read in two ways.*--decimal"):
        quantities("1.200")


@pytest.mark.parametrize(
    ("content", "mapping", "message"),
    [
        (
            "user_id,CustomerID,sku,type\n1,2,3,buy\n",
            {},
            "two columns for the user: 'user_id' and 'CustomerID'.*--user",
        ),
        (lines({"userId": 1, "itemId": 2, "productId": 3}), {}, "two columns for the item: 'itemId' and 'productId'"),
        ("who,item,type\n1,2,buy\n", {}, "for the user: pass --user COLUMN. Its columns are: who, item, type"),
        ("user,item,type\n1,2,buy\n", {"time": "when"}, "no column 'when', which is given for the time"),
        (lines(event("like")), {"seconds": "a.b"}, "no value at 'a.b', which is given for the seconds"),
        (lines({"user": {"id": 1}, "item": 2, "type": "buy"}), {}, "pass --user COLUMN. Its columns are: user.id"),
        (json.dumps({"events": [event("like")]}), {}, "--each"),
        (lines(SEGMENT | {"event": "like", "properties": {"song": 9}}), {}, "no row with an item.*properties.song"),
        (
            lines({"customer": {"id": 1}, "sku": 2, "type": "buy"}),
            {},
            "pass --user COLUMN. Its columns are: customer.id",
        ),
        ("user,item,type\n" + "1,2,view\n1,2,New Post\n" * 10, {}, "--rename-type 'new post=TYPE'.*--skip-type"),
        ("user,item,rating\n" + "1,2,3\n1,2,8\n" * 10, {}, "--rating-scale"),
        ("user,item,type,time\n1,2,buy,45244.9\n", {}, "--time-format excel"),
        ("user,item,type\n1,2,x\n", {"rename_type": {"x": "y"}}, "'y' is unknown; the types are click"),
    ],
)
def test_what_cannot_be_read_rightly_names_its_flag(read, content, mapping, message):
    with pytest.raises(LogError, match=message):
        read(content, **mapping)


@pytest.mark.parametrize(
    "mapping",
    [
        {"colour": 1},
        {"time_zone": "Mars/Base"},
        {"encoding": "hex"},
        {"rating_scale": "10-1"},
        {"seconds_unit": "years"},
        {"time_format": "DD/MM/YYYY"},
        {"constant": {"colour": "red"}},
    ],
)
def test_bad_options_are_refused_by_name(read, mapping):
    with pytest.raises(InputError, match=next(iter(mapping))):
        read("", **mapping)


def test_rows_with_no_user_can_be_passed_over(read):
    log = read("user,item,type\n7,9,click\n,9,click\n7,,click\n", skip_userless=True)
    assert (len(log.events), log.skipped, len(log.bad_rows)) == (1, 1, 1)
    with pytest.raises(LogError, match="no row with a user"):
        read("user,item,type\n,9,click\n", skip_userless=True)
