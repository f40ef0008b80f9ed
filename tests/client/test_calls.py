"""One suite for the calls of `Recommender`, `Client` and `AsyncClient`."""

import asyncio
import inspect
import json
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stream_recs import AccessError, AsyncClient, Client, IngestInterrupted, InputError, Recommender, StoreError
from stream_recs.client.calls import Calls
from tests.support.logs import rate
from tests.support.processes import Server, free_port, wait_until
from tests.support.proxy import LossyProxy

RATINGS = [rate("amy", "a", 4), rate("amy", "b", 3), rate("amy", "c", 4), rate("ben", "a", 5), rate("ben", "b", 2)]


class Blocking:
    """An `AsyncClient` whose calls are waited for."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)
        self._runner = asyncio.Runner()

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        return call

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self._runner.close()


CLIENTS = pytest.mark.parametrize("kind", [Client, Blocking], ids=["Client", "AsyncClient"])


@pytest.fixture(scope="module")
def server(redis_server):
    with Server(redis=redis_server.url, namespace="shared", api_key="all") as running:
        yield running


@pytest.fixture
def own(redis_server, server):
    """The server's store, without the users and items of other tests."""
    with Recommender.open(redis=redis_server.url, namespace="shared") as recs:
        recs.expire("0s")
        yield recs


@pytest.fixture(params=["Recommender", "Client", "AsyncClient"])
def recs(request, server, own):
    with ExitStack() as stack:
        kind = {"Client": Client, "AsyncClient": Blocking}.get(request.param)
        yield stack.enter_context(kind(server.url, key="all")) if kind else own


def names(listed):
    return [entry.item for entry in listed]


def test_events_and_queries(recs):
    receipt = recs.ingest(iter([*RATINGS, {"user": "amy", "item": "a", "type": "theft"}]))
    assert (receipt.accepted, receipt.rejected[0].index) == (5, 5)
    assert recs.ingest({"user": "amy"}).rejected[0].error == "item: is missing" and recs.ingest([]).accepted == 0
    assert recs.recommend("ben", strategy="slope-one")[0].score == recs.predict("ben", "c").raw == 4
    assert names(recs.similar("a", exclude={"b"})) == ["c"] and recs.why("ben", about="a").rule == "seen"
    assert (recs.pair("a", "b").count, recs.neighbours("ben").neighbours[0].user) == (2, "amy")
    assert len(recs.user("amy").items) == len(recs.export("amy").facts) == 3 and recs.stats().users == 2
    first, second = recs.lists(lists=[{"n": 2, "strategy": "popular"}, {"strategy": "trending"}]).lists
    assert (names(first), names(second)) == (["a", "b"], ["c"])
    with pytest.raises(InputError, match="'colour' is unknown"):
        recs.recommend("amy", colour="red")


def test_edits(recs, request):
    guest, item = f"guest of {request.node.name}", f"é/ ?&{request.node.name}"
    recs.ingest(rate(guest, item, 5))
    assert recs.merge(guest, "cleo") is None and names(recs.user("cleo").items) == [item]
    assert recs.put_items([{"item": item, "attributes": {"price": 5}}, {}]).rejected[0].index == 1
    assert recs.items(item)[0].attributes == {"price": 5}
    recs.put_placements({"name": "home", "options": {"where": "price < :most"}})
    listed = recs.recommend(placement="home", params={"most": 9})
    recs.ingest({"user": "cleo", "item": item, "type": "Add to cart", "list": listed.list})
    assert names(listed) == [item] and recs.placements().placements[0].name == "home"
    assert recs.report("home", since=datetime.now(UTC).date()).to_pandas()["clicks"].tolist() == [1]
    assert (recs.forget("cleo"), recs.delete_items([item]), recs.delete_placement("home")) == (True, True, True)


@pytest.mark.parametrize(
    "make",
    [pd.DataFrame, lambda columns: pl.DataFrame(columns, nan_to_null=False), pa.table],
    ids=["pandas", "Polars", "Arrow"],
)
def test_frames_go_through_the_mapping(recs, make):
    columns = {
        "CustomerID": [17850.0, 17850.0, float("nan")],
        "code": ["a", "b", "c"],
        "Quantity": np.array([2, -1, 1]),
        "InvoiceDate": [datetime(2026, 5, 1, tzinfo=UTC)] * 3,
    }
    receipt = recs.ingest(make(columns), mapping={"item": "code"})
    assert (receipt.accepted, [(one.index, one.error) for one in receipt.rejected]) == (2, [(2, "user: is missing")])
    assert [(one.item, one.rating, one.evidence["last"]) for one in recs.user(17850.0).items] == [
        ("a", 4.33, "2026-05-01T00:00:00Z"),
        ("b", None, "2026-05-01T00:00:00Z"),
    ]
    receipt = recs.put_items(
        make({"sku": ["a", None], "name": ["Tent", "Pegs"], "size": [2.5, 1], "published": columns["InvoiceDate"][:2]})
    )
    (entry,) = recs.items("a")
    assert (receipt.rejected[0].index, entry.title, entry.attributes, entry.published) == (
        1,
        "Tent",
        {"size": 2.5},
        "2026-05-01T00:00:00Z",
    )
    table = recs.recommend(fields="size", candidates=["a", "z"])
    assert table.to_polars().rows() == [tuple(row.values()) for row in table.to_arrow().to_pylist()]
    assert table.to_pandas().columns.tolist() == ["rank", "item", "score", "title", "size"]


def test_values_of_numpy_and_pandas_mean_what_they_should(recs):
    shared = {"user": np.int64(7), "type": "click", "seconds": np.float32("nan"), "id": pd.NA, "quantity": float("nan")}
    times = [np.datetime64("2026-05-01T10:00:00.000000000"), pd.Timestamp("2026-05-01T12:00+02:00"), pd.NaT]
    assert recs.ingest(shared | {"item": np.float64(at), "time": time} for at, time in enumerate(times)).accepted == 3
    last = {one.item: one.evidence["last"] for one in recs.user(np.int32(7)).items}
    assert last["0"] == last["1"] == "2026-05-01T10:00:00Z" < last["2"]
    assert names(recs.recommend(candidates=np.array([0, 1]), exclude=pd.Series([1]), n=np.int64(5))) == ["0"]


def test_all_three_have_the_same_signatures():
    calls = [name for name in vars(Calls) if not name.startswith("_")]
    assert len(calls) == 20 and "where" in inspect.signature(AsyncClient.recommend).parameters
    assert all(getattr(Recommender, name) is getattr(Client, name) is getattr(AsyncClient, name) for name in calls)


@CLIENTS
def test_with_replies_cut_after_the_commit_each_event_counts_once(kind, server, own):
    cuts = iter([True, True])
    with (
        LossyProxy(server.port, lambda request: b"/v1/events" in request and next(cuts, False)) as proxy,
        kind(proxy.url.replace("redis", "http"), "all") as recs,
    ):
        recs.ingest([{"user": "amy", "item": "a", "type": "play"}] * 3)
    assert proxy.lost == 2 and own.user("amy").items[0].evidence["plays"] == 3


@CLIENTS
def test_errors_and_a_fallback_while_the_service_is_away(kind, server):
    with kind(server.url, "wrong") as recs, pytest.raises(AccessError):
        recs.recommend(fallback=["a"])
    with kind(f"http://127.0.0.1:{free_port()}", retries=1) as recs:
        assert (
            names(recs.recommend("amy", n=2, fallback=["a", 7, "c"]))
            == names(recs.similar("c", fallback=["c", "a", 7]))
            == ["a", "7"]
        )
        assert names(recs.recommend(exclude="ab", fallback=["a", "ab"])) == ["a"]
        assert names(recs.recommend(exclude=np.arange(2), fallback=range(50))) == list(map(str, range(2, 12)))
        with pytest.raises(InputError, match="fallback: has no meaning for lists"):
            recs.lists(lists=[{}], fallback=["a"])
        with pytest.raises(StoreError, match="is unreachable"):
            recs.stats()
        with pytest.raises(IngestInterrupted) as caught:
            recs.ingest(RATINGS[:2])
    assert caught.value.receipt.retry == [0, 1] and all(event["id"] for event in caught.value.events)


@CLIENTS
def test_the_buffer_sends_by_itself_is_bounded_and_flushes_on_closing(kind, server, own):
    with kind(server.url, "all", buffer=4) as recs:
        recs.track(RATINGS[0])
        wait_until(lambda: own.user("amy").items)
        with pytest.raises(StoreError, match="is full"):
            recs.track(RATINGS)
        recs.track(RATINGS[3:])
    assert len(own.user("ben").items) == 2


@CLIENTS
def test_an_event_that_the_server_refuses_holds_up_no_other(kind, server, own, caplog):
    too_deep = RATINGS[1] | {"page": json.loads("[" * 70 + "]" * 70)}
    with kind(server.url, "all") as recs:
        assert [one.index for one in recs.ingest([RATINGS[0], too_deep, RATINGS[2]]).rejected] == [1]
        recs.track(too_deep)
        recs.track(pd.DataFrame(RATINGS[3:]))
    assert own.stats().ratings == 4 and "nested too deeply" in caplog.text


def test_the_client_loads_nothing_heavy_and_flushes_on_exit(server, own):
    program = f"""
import sys
from stream_recs import AsyncClient, Client, mint_token
recs = Client("{server.url}", "all")
recs.recommend("amy")
recs.track({RATINGS})
assert not {{"numpy", "redis", "faust", "pyarrow"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert own.stats().ratings == 5
