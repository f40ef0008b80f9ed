"""Made-up exports in the layouts of known sources, read with no options."""

import pytest

from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.files.catalogue.reader import read_catalogue
from stream_recs.files.logs.watcher import Watcher
from tests.support.logs import FIXTURES, causes_of, events_of

SOURCES = FIXTURES / "sources"

# User, item, type, the minute in UTC, and the rating, seconds or quantity.
EVENTS = {
    # Cancelled and expired orders are no purchases, whichever line says so.
    "shopify-orders.csv": [
        ("ann@example.com", "TEA-100", "purchase", "2025-05-02T08:00", 2),
        ("ann@example.com", "Bamboo Whisk - Short", "purchase", "2025-05-02T08:00", None),
        ("bob@example.com", "TEA-250", "purchase", "2025-05-04T10:00", None),
        ("cat@example.com", "TEA-100", "purchase", "2025-05-20T13:00", None),
    ],
    "woocommerce-orders.csv": [
        ("12", "80", "purchase", "2025-06-02T09:00", 2),
        ("12", "90", "purchase", "2025-06-02T09:00", None),
        ("15", "80", "purchase", "2025-06-05T12:00", None),
    ],
    # The last visitor gave no consent, and so has no id.
    "ga4-events.ndjson": [
        ("77.1746000000", "kite", "click", "2025-05-01T10:02", None),
        ("m-9", "reel", "save", "2025-05-01T10:03", None),
        ("m-9", "kite", "purchase", "2025-05-01T10:05", 2),
        ("m-9", "line", "purchase", "2025-05-01T10:05", None),
        ("m-9", "kite", "refund", "2025-05-01T10:06", None),
    ],
    "segment-events.ndjson": [
        ("anon-1", "kite", "click", "2025-05-01T10:01", None),
        ("u7", "reel", "save", "2025-05-01T10:03", None),
        ("u7", "kite", "purchase", "2025-05-01T10:04", 2),
        ("u7", "line", "purchase", "2025-05-01T10:04", None),
        ("u7", "line", "refund", "2025-05-01T10:05", None),
        ("u7", "kite", "rate", "2025-05-01T10:06", 2),
        ("u7", "reel", "share", "2025-05-01T10:07", None),
    ],
    "snowplow-events.ndjson": [
        ("dev-1", "kite", "click", "2025-05-01T10:01", None),
        ("u7", "kite", "save", "2025-05-01T10:02", 2),
        ("u7", "kite", "purchase", "2025-05-01T10:06", 2),
        ("u7", "line", "purchase", "2025-05-01T10:06", None),
        ("u7", "line", "refund", "2025-05-01T10:07", None),
    ],
    "gorse-feedback.jsonl": [
        ("0", "team:parser", "click", "2025-03-01T08:00", None),
        ("0", "team:parser", "like", "2025-03-01T08:05", None),
        ("kit", "team:linter", "like", "2025-03-02T09:00", None),
        ("kit", "team:shell", "click", "", None),
    ],
    "recbole.inter": [
        ("0", "007", "rate", "2023-11-14T22:13", 4),
        ("0", "12", "rate", "2023-11-14T22:14", 1),
        ("5", "007", "rate", "2023-11-14T22:15", 3.5),
        ("5", "0", "rate", "2023-11-14T22:16", 5),
    ],
    "amazon-reviews.jsonl": [
        ("AEXAMPLE1", "B0MADEUP01", "rate", "2020-09-13T12:27", 5),
        ("AEXAMPLE2", "B0MADEUP01", "rate", "2020-09-13T12:28", 1),
        ("AEXAMPLE2", "0000000019", "rate", "2020-09-13T12:29", 3),
        ("AEXAMPLE1_1", "B0MADEUP03", "rate", "2020-09-13T12:30", 4),
    ],
    # A track that failed to play says nothing of taste.
    "spotify-extended.json": [
        ("me", "Made Up - Low Sun", "play", "2025-05-01T10:04", 200),
        ("me", "Made Up - Wet Road", "skip", "2025-05-01T10:05", 40),
        ("me", "Made Up - Dry Dock", "skip", "2025-05-01T10:06", 35),
        ("me", "Made Up - Low Sun", "play", "2025-05-01T10:08", 90),
    ],
    "spotify-account.json": [
        ("me", "Made Up - Intro", "play", "2025-05-02T10:00", 200),
        ("me", "Påhittad - Intro", "play", "2025-05-02T10:04", 190),
        ("me", "Made Up - Wet Road", "play", "2025-05-02T10:04", 1.5),
    ],
    "netflix-viewing.csv": [
        ("Home", "Salt, Sand: Season 1: The Ford (Episode 2)", "play", "2025-02-14T21:00", 2830),
        ("Home", "The Long Pier", "play", "2025-02-13T20:00", 1200),
        ("Home", "The Long Pier", "play", "2025-02-12T20:00", 4260),
        ("Kids", "1871", "play", "2025-02-15T09:02", 4805),
    ],
    # Thumbs: 0 is not rated, 1 down, 2 up and 3 two up.
    "netflix-ratings.csv": [
        ("Home", "The Long Pier", "like", "2025-02-13T20:30", None),
        ("Home", "Salt, Sand", "dislike", "2025-02-14T22:00", None),
        ("Kids", "1871", "like", "2025-02-15T10:30", None),
        ("Home", "Old Harbour", "rate", "2016-05-20T19:00", 4),
    ],
    # The last book was given up.
    "goodreads-library.csv": [
        ("me", "801", "rate", "2023-04-05T00:00", 4),
        ("me", "802", "save", "2023-02-03T00:00", None),
        ("me", "803", "click", "2023-06-07T00:00", None),
        ("me", "804", "rate", "2023-07-08T00:00", 1),
        ("me", "805", "skip", "2023-08-09T00:00", None),
    ],
    "letterboxd-ratings.csv": [
        ("me", "Rain, Again - 1997", "rate", "2024-03-01T00:00", 0.5),
        ("me", "North Gate - 1961", "rate", "2024-03-02T00:00", 5),
        ("me", "North Gate - 2018", "rate", "2024-03-02T00:00", 2.5),
        ("me", "Untitled Short", "rate", "2024-03-04T00:00", 3),
    ],
    # These two have the same header, so both give the weakest sign of interest.
    "letterboxd-watched.csv": [
        ("me", "Rain, Again - 1997", "click", "2024-03-01T00:00", None),
        ("me", "North Gate - 1961", "click", "2024-03-02T00:00", None),
        ("me", "North Gate - 2018", "click", "2024-03-02T00:00", None),
        ("me", "404 - 2009", "click", "2024-03-05T00:00", None),
    ],
    "letterboxd-watchlist.csv": [
        ("me", "Blue Quarry - 2023", "click", "2024-04-01T00:00", None),
        ("me", "Coming Project", "click", "2024-04-02T00:00", None),
        ("me", "Été tardif - 1984", "click", "2024-04-03T00:00", None),
        ("me", "Small Hours - 2005", "click", "2024-04-03T00:00", None),
    ],
}
# The one line that names nobody, which may be rejected for that.
USERLESS = {"shopify-orders.csv": 8, "woocommerce-orders.csv": 7, "ga4-events.ndjson": 8}

# Title, categories, family, and whether it may be listed.
ENTRIES = {
    # Stock does not count where it is not tracked, or where selling goes on without it.
    "shopify-products.csv": {
        "TEA-100": ("Green Tea", ["Tea"], "green-tea", False),
        "TEA-250": ("Green Tea", ["Tea"], "green-tea", True),
        # With no SKU, a variant goes by the name that orders give it.
        "Bamboo Whisk - Short": ("Bamboo Whisk", ["Tools"], "bamboo-whisk", True),
        "Bamboo Whisk - Long": ("Bamboo Whisk", ["Tools"], "bamboo-whisk", False),
        "POT-1": ("Iron Pot", ["Pots"], "iron-pot", True),
        "CAD-1": ("Old Caddy", ["Tools"], "old-caddy", False),
        "CAD-2": ("Old Caddy", ["Tools"], "old-caddy", False),
        "CUP-1": ("Counter Cup", ["Cups"], "counter-cup", False),
    },
    # Variations go by their parent, as in orders. The belt is on back order, and its category has a comma.
    "woocommerce-products.csv": {
        "80": ("Cord Cap", ["Clothes > Hats", "Sale"], None, True),
        "90": ("Woven Belt", ["Belts, braces"], None, True),
        "91": ("Spare Sock", ["Clothes"], None, False),
        "92": ("Knit Tie", ["Clothes"], None, False),
        "94": ("Cap Pattern", ["Patterns"], None, True),
    },
    "google-merchant.tsv": {
        "tent-2": ("Ridge Tent, 2 people", ["Camping > Tents"], "tent", True),
        "tent-3": ("Ridge Tent, 3 people", ["Camping > Tents"], "tent", False),
        "stove": ("Pocket Stove", ["Camping > Cooking"], None, True),
        "mat": ('Foam Mat 72" long', ["Camping > Sleeping"], None, True),
        "lamp": ("Summer Lamp", ["Camping > Lights"], None, True),
    },
    "gorse-items.jsonl": {
        "team:parser": ("A parser kit", ["go", "text"], None, True),
        "team:linter": ("A linter", ["go"], None, False),
        "team:shell": ("A small shell", [], None, True),
        "team:blank": ("", [], None, True),
    },
    "recbole.item": {
        "007": ("Rain, Again", ["Drama", "Film-Noir"], None, True),
        "12": ("North Gate", ["Children's"], None, True),
        "0": ('The "Last" Pier', ["unknown"], None, True),
        "31": ("Small Hours", [], None, True),
    },
    "amazon-products.jsonl": {
        "B0MADEUP01": ("Hand Plane", ["Tools", "Planes, Files"], None, True),
        "0000000019": ("Joints by Hand", ["Books"], None, True),
        "B0MADEUP03": ("Bench Dog", [], None, True),
        "B0MADEUP04": ("", [], None, True),
    },
}


def brief_event(event):
    amount = event.get("value", event.get("seconds", event.get("quantity")))
    return event["user"], event["item"], event["type"], event.get("time", "")[:16], amount


def brief_entry(entry):
    stock = {name.lower(): value for name, value in entry.get("attributes", {}).items()}.get("stock")
    listed = entry.get("available", True) and (stock is None or stock > 0)
    return entry.get("title") or "", entry.get("categories") or [], entry.get("family"), listed


def entries_of(name):
    return dict(read_catalogue([SOURCES / name], CatalogueOptions(), Watcher()).entries)


@pytest.mark.parametrize("name", EVENTS)
def test_a_log_gives_its_events(read, name):
    log = read((SOURCES / name).read_bytes())
    assert [brief_event(event) for event in events_of(log)] == EVENTS[name]
    assert [(line, cause) for line, cause in causes_of(log) if line != USERLESS.get(name) or "user" not in cause] == []


@pytest.mark.parametrize("name", ENTRIES)
def test_a_catalogue_gives_its_entries(name):
    assert {item: brief_entry(entry) for item, entry in entries_of(name).items()} == ENTRIES[name]


@pytest.mark.parametrize(
    ("name", "item", "field", "seconds"),
    [
        ("google-merchant.tsv", "lamp", "expires", 1_754_006_400),
        ("gorse-items.jsonl", "team:parser", "published", 1_736_035_200),
        ("gorse-items.jsonl", "team:shell", "published", None),
        ("woocommerce-products.csv", "80", "published", None),
    ],
)
def test_a_catalogue_gives_its_times(name, item, field, seconds):
    assert entries_of(name)[item].get(field) == (seconds and seconds * 1_000_000)
