"""Simulated events, files of them, and a comparable copy of a store's tables."""

import csv
import json
import os
import random
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest

from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.times import write_time
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.store.schema.state import StaleRead

FIXTURES = Path(__file__).parents[1] / "fixtures"
START = 1_700_000_000
COLUMNS = ["user", "item", "type", "time", "value", "seconds", "duration", "quantity", "id", "price", "currency"]


def dataset(name):
    if not (folder := os.environ.get("STREAM_RECS_DATASETS")):
        pytest.skip("needs public data that may not be redistributed: set STREAM_RECS_DATASETS")
    return Path(folder, name)


def rate(user, item, value, **more):
    return {"user": user, "item": item, "type": "rate", "value": value, **more}


def simulated(count, users=20, items=15, seed=0):
    """Events of most types, a minute apart."""
    chance, events = random.Random(seed), []
    for at in range(count):
        kind = chance.choice(["click", "click", "play", "skip", "purchase", "save", "rate", "like", "clear"])
        event = {"user": f"u{chance.randrange(users)}", "item": f"i{chance.randrange(items)}", "type": kind}
        events.append(event | {"time": START + 60 * at} | ({"value": chance.randint(0, 5)} if kind == "rate" else {}))
    return events


def titled(items):
    """A catalogue for `simulated`, in which items share a colour or a shape."""
    colours, shapes = ["red", "green", "blue"], ["ball", "cube", "ring", "cone"]
    return [{"item": f"i{at}", "title": f"{colours[at % 3]} {shapes[at % 4]}"} for at in range(items)]


def write_csv(path, events):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(events)
    return path


def counts(recs):
    """The stats, but for the kind of store and how many events happened to be sampled as training examples."""
    return msgspec.structs.replace(recs.stats(), lessons=0, durable=None)


def pair_table(recs):
    """Every cell as {(item, other): (count, sum)}, whatever numbers the items were given."""
    view, rows = recs.reader().view, None
    while rows is None:
        with suppress(StaleRead):
            view.refresh()
            names, rows = view.items.names, view.rows(Table.PAIRS, np.arange(len(view.items)))
    cells = zip(
        rows.row_of_cell.tolist(), rows.columns.tolist(), *(half.tolist() for half in unpack(rows.cells)), strict=True
    )
    return {(names[row], names[column]): (count, total) for row, column, count, total in cells}


def events_of(log):
    """As dictionaries, with times in ISO 8601."""
    found = zip(map(json.loads, encode_lines(log.events)), log.events.time.tolist(), strict=True)
    return [event | ({"time": write_time(time)} if time else {}) for event, time in found]


def causes_of(log):
    return [(bad.line, bad.cause) for bad in log.bad_rows.since()]


def without_ids(reply):
    """A reply as JSON, without what differs each time that a list is asked for."""
    return {name: one for name, one in msgspec.to_builtins(reply).items() if name not in ("list", "next", "variant")}
