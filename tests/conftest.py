import os
import uuid

import fakeredis
import pytest
from hypothesis import HealthCheck, settings

from stream_recs import Recommender
from stream_recs.api.settings import Settings
from stream_recs.store.connection.client import Connection
from tests.support.browser import browser, page  # noqa: F401
from tests.support.kafka import Broker
from tests.support.processes import RedisServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The fault suite takes longest, so it starts first and the other tests run beside it."""
    items.sort(key=lambda item: item.path.name != "test_fault_suite.py")


@pytest.fixture(autouse=True)
def no_outside_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("STREAM_RECS_") and name != "STREAM_RECS_DATASETS":
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory):
    """A new one for each file of tests, since every SCAN walks all that earlier tests left in it."""
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def store(redis_server):
    """Settings for an empty namespace in a real Redis."""
    return {"redis": redis_server.url, "namespace": uuid.uuid4().hex}


@pytest.fixture(params=[1, 3], ids=["one shard", "three shards"])
def shards(request, store):
    """Runs a test with `store` and `recs` in both layouts, if it is named before them."""
    store["shards"] = request.param
    return request.param


@pytest.fixture
def open_new(redis_server):
    """Opens another empty namespace at each call."""
    return lambda **more: Recommender.open(redis=redis_server.url, namespace=uuid.uuid4().hex, **more)


@pytest.fixture
def recs(store):
    with Recommender.open(**store) as opened:
        yield opened


@pytest.fixture
def fake():
    """On fakeredis, for unit tests that need no server."""
    return Recommender(Settings(), Connection(fakeredis.FakeRedis(protocol=2), "fakeredis"))


@pytest.fixture
def broker():
    with Broker() as running:
        yield running


@pytest.fixture
def stack(broker, store):
    """Settings for an empty namespace and a topic that does not exist yet."""
    return store | {"kafka": broker.address, "topic": "events"}
