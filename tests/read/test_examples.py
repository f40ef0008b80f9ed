"""The example in each strategy's docstring runs, on the ratings that docs/strategies.md shows."""

import doctest
from importlib import import_module
from pkgutil import iter_modules

import pytest

from stream_recs.read import strategies
from tests.support.logs import START, rate

RATINGS = {
    "Amy": {"Dr. Dog": 4, "Lady Gaga": 3, "Phoenix": 4},
    "Ben": {"Dr. Dog": 5, "Lady Gaga": 2},
    "Clara": {"Lady Gaga": 3.5, "Phoenix": 4},
}


@pytest.mark.parametrize("name", [module.name for module in iter_modules(strategies.__path__)])
def test_the_example_runs(recs, name):
    recs.ingest(rate(user, item, value, time=START) for user, own in RATINGS.items() for item, value in own.items())
    result = doctest.testmod(import_module(f"{strategies.__name__}.{name}"), extraglobs={"recs": recs})
    assert result.attempted and not result.failed
