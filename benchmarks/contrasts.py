"""What should cost no more than the usual case does: eight shards, a very long history, and a million users.

The two sides of each comparison take turns, so that the machine's changes of pace fall on both.
"""

import json
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.common import MOVIELENS, Caller, dataset, movielens, timed
from benchmarks.report import Comparison
from benchmarks.simulator import simulate, write_log
from stream_recs import Recommender
from tests.support.processes import RedisServer, Server, run

_TURNS = 400


def in_turn(*measures: Callable[[], float], turns: int = _TURNS) -> list[float]:
    """The median of each in milliseconds, without the first quarter of the turns."""
    times = [[measure() for measure in measures] for _ in range(turns)][turns // 4 :]
    return [1000 * median(own) for own in zip(*times, strict=True)]


def click(caller: Caller, user: object, item: object) -> float:
    body = json.dumps({"user": user, "item": item, "type": "click"}).encode()
    return timed(partial(caller.call, "/v1/events", "POST", body))


def list_for_any(caller: Caller, users: Sequence[object]) -> float:
    return caller.top_ten(random.choice(users))


def shards(redis: RedisServer) -> Iterator[Comparison]:
    def after_a_write(caller: Caller) -> float:
        event = random.choice(movielens())
        click(caller, random.choice(movielens())["user"], event["item"])
        return caller.top_ten(event["user"])

    for count in (1, 8):
        run("replay", dataset(MOVIELENS), redis=redis.url, namespace=f"n{count}", shards=count).check_returncode()
    with (
        Server(redis=redis.url, namespace="n8", processes=0) as eight,
        Server(redis=redis.url, namespace="n1", processes=0) as one,
    ):
        many, single = in_turn(*(partial(after_a_write, Caller(server.port)) for server in (eight, one)))
    yield Comparison("A list on eight shards, just after a write", many, "One shard", single, "ms", is_race=False)


def long_history(redis: RedisServer) -> Iterator[Comparison]:
    def bytes_sent(user: str) -> float:
        before = redis.client.info("stats")["total_net_input_bytes"]
        click(caller, user, random.randrange(20_000))
        return (redis.client.info("stats")["total_net_input_bytes"] - before) / 1e6

    sizes = {"heavy": 20_000, "usual": 1000}
    with tempfile.TemporaryDirectory() as folder, Recommender.open(redis=redis.url, namespace="long") as recs:
        recs.replay(write_log(Path(folder, "log.csv"), simulate(300_000, 30_000, 25_000)))
        for user, size in sizes.items():
            items = enumerate(random.sample(range(25_000), size))
            recs.ingest([{"user": user, "item": item, "type": "play", "time": 1.7e9 + 60 * at} for at, item in items])
    with Server(redis=redis.url, namespace="long", processes=0) as server:
        caller = Caller(server.port)
        measures = {
            ("bytes sent to Redis for a click", "kB"): bytes_sent,
            ("a click", "ms"): lambda user: click(caller, user, random.randrange(20_000)),
            ("a list just after one", "ms"): lambda user: click(caller, user, 1) and caller.top_ten(user),
        }
        for (work, unit), measure in measures.items():
            heavy, usual = in_turn(*(partial(measure, user) for user in sizes), turns=60)
            yield Comparison(f"A user with 20,000 items: {work}", heavy, "One with 1,000", usual, unit, is_race=False)


def million_users(redis: RedisServer, log_users: Sequence[object], namespace: str) -> Comparison:
    """For a namespace that has had the simulated log, whose users are picked as their events are."""
    run("replay", dataset(MOVIELENS), redis=redis.url, namespace="small").check_returncode()
    with (
        Server(redis=redis.url, namespace=namespace, processes=0) as large,
        Server(redis=redis.url, namespace="small", processes=0) as small,
    ):
        sides = ((large, log_users), (small, [event["user"] for event in movielens()]))
        ours, usual = in_turn(*(partial(list_for_any, Caller(one.port), users) for one, users in sides), turns=2000)
    return Comparison("A list at a million users", ours, "On MovieLens 100K", usual, "ms", is_race=False)


def compare(redis: RedisServer) -> Iterator[Comparison]:
    random.seed(0)
    redis.client.flushall()
    yield from shards(redis)
    yield from long_history(redis)
