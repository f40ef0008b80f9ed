import pytest

from tests.support.kafka import Broker


@pytest.fixture
def broker():
    with Broker() as running:
        yield running


@pytest.fixture
def stack(broker, store):
    """Settings for an empty namespace and a topic that does not exist yet."""
    return store | {"kafka": broker.address, "topic": "events"}
