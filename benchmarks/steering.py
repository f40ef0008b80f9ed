"""What steering costs a list over HTTP, in a small and a large simulated shop, also while its stock changes."""

import json
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from multiprocessing.synchronize import Event
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from benchmarks import report
from benchmarks.common import Caller, durable_redis, timed
from benchmarks.simulator import simulate, write_log
from stream_recs import Recommender
from tests.support.processes import RedisServer, Server, run

SHOPS = {"4,000 items": (200_000, 10_000, 4000), "200,000 items": (1_000_000, 100_000, 200_000)}
STEERED = {
    "where": "price < 50 and brand != 'brand-1' and 'DE' in countries",
    "boost": json.dumps([{"where": "margin > 0.3", "by": 2}]),
    "limit_per": json.dumps({"brand": 2}),
}
LISTS = {
    "A condition, a boost and a cap": STEERED,
    "The same from a placement": {"placement": "home"},
    "A condition that 1 item in 1,000 passes": {"where": "brand = 'brand-7' and price < 10"},
    "This week's most played": {"strategy": "popular", "counting": "play", "within": "7d"},
}
CHANGES_PER_SECOND = 1000
CHANGES_PER_CALL = 10
ROUNDS = 5
LISTS_PER_ROUND = 60


def catalogue(items: int) -> Iterator[dict]:
    chance = random.Random(0)
    for item in range(items):
        attributes = {
            "price": round(chance.uniform(1, 100), 2),
            "margin": round(chance.uniform(0, 0.5), 2),
            "brand": f"brand-{chance.randrange(100)}",
            "countries": chance.sample(["DE", "FR", "IT", "ES"], 3),
            "stock": 5,
        }
        title = " ".join(f"word{chance.randrange(size)}" for size in (200, 2000, 20_000))
        yield {"item": item, "title": title, "family": item // 2, "attributes": attributes}


def change_stock(url: str, items: int, stop: Event) -> None:
    chance = random.Random(1)
    with Recommender.open(redis=url) as recs:
        start = time.monotonic()
        for call in count(1):
            changed = chance.sample(range(items), CHANGES_PER_CALL)
            recs.put_items({"item": item, "attributes": {"stock": chance.randrange(20)}} for item in changed)
            behind = time.monotonic() - start - call * CHANGES_PER_CALL / CHANGES_PER_SECOND
            assert behind < 1, "the changes fell behind their pace"
            if stop.wait(max(-behind, 0)):
                return


@contextmanager
def changing_stock(url: str, items: int) -> Iterator[None]:
    spawn = multiprocessing.get_context("spawn")
    stop = spawn.Event()
    process = spawn.Process(target=change_stock, args=(url, items, stop))
    process.start()
    time.sleep(3)
    yield
    stop.set()
    process.join()
    assert process.exitcode == 0


def milliseconds(caller: Caller, users: Sequence[int], options: dict) -> list[float]:
    paths = [f"/v1/recommend?{urlencode({'user': user} | options)}" for user in users]
    return [1000 * timed(partial(caller.call, path)) for path in paths]


def stale_answers(recs: Recommender, callers: Sequence[Caller]) -> int:
    """Of 100 lists, each asked just after its first item sold out or came back, how many did not show that."""
    stale = 0
    for user in range(25):
        first = recs.recommend(user)[0].item
        for stock in (0, 5):
            recs.put_items({"item": first, "attributes": {"stock": stock}})
            for caller in callers:
                listed = [entry["item"] for entry in json.loads(caller.call(f"/v1/recommend?user={user}"))["items"]]
                stale += (first in listed) != bool(stock)
    return stale


def measure(redis: RedisServer, folder: str, events: int, users: int, items: int) -> dict[str, str]:
    redis.client.flushall()
    run(
        "replay", write_log(Path(folder, "log.csv"), simulate(events, users, items)), redis=redis.url
    ).check_returncode()
    with Recommender.open(redis=redis.url) as recs:
        recs.put_items(catalogue(items))
        recs.put_placements({"name": "home", "options": STEERED})
        with Server(redis=redis.url) as server:
            caller = Caller(server.port)
            asked = range(LISTS_PER_ROUND)
            spans: dict[str, list[float]] = {name: [] for name in ("A plain list", *LISTS)}
            for round_number in range(ROUNDS + 1):
                for name, own in spans.items():
                    found = milliseconds(caller, asked, LISTS.get(name, {}))
                    own += found if round_number else []  # the first round fills the caches
            with changing_stock(redis.url, items):
                for name, options in {"A plain list": {}, "A steered list": STEERED}.items():
                    spans[f"{name}, while stock changes"] = milliseconds(caller, [*asked] * ROUNDS, options)
            with Server(redis=redis.url) as other:
                stale = stale_answers(recs, [Caller(server.port), Caller(other.port)])
    plain = median(spans["A plain list"])
    found = {name: f"{median(own):.2f} ms, {median(own) / plain:.2f} times" for name, own in spans.items()}
    return found | {"A plain list": f"{plain:.2f} ms", "Of 100 lists on two servers, stale after a change": str(stale)}


def main() -> None:
    with durable_redis() as redis, tempfile.TemporaryDirectory() as folder:
        small, large = (measure(redis, folder, *sizes) for sizes in SHOPS.values())
    report.publish("steering", report.table(("Median", *SHOPS), ((name, small[name], large[name]) for name in small)))


if __name__ == "__main__":
    main()
