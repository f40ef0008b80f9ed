"""Lists on MovieLens 100K: over HTTP beside libraries, under ingest, and from the command line."""

import json
import multiprocessing
import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from statistics import median

from river import reco
from surprise import SlopeOne

from benchmarks.common import MOVIELENS, Caller, dataset, movielens, p99, surprise_data, surprise_top_ten, timed
from benchmarks.report import Comparison
from tests.support.processes import RedisServer, Server, run


def river_ranker() -> Callable[[str], float]:
    model, items = reco.BiasedMF(seed=0), {event["item"] for event in movielens()}
    for event in movielens():
        model.learn_one(event["user"], event["item"], event["value"])
    return lambda user: timed(partial(model.rank, user, items))


def through_http_client(connection: HTTPConnection, path: str) -> float:
    start = time.perf_counter()
    connection.request("GET", path)
    reply = connection.getresponse()
    assert reply.read() and reply.status == 200
    return time.perf_counter() - start


def post_again(port: int, rate: float, prefix: str) -> float:
    """The log as other users, in batches of 1,000 at no more than this rate. Gives the rate that it reached."""
    events, caller = [event | {"user": prefix + event["user"]} for event in movielens()], Caller(port)
    bodies = [json.dumps(events[at : at + 1000]).encode() for at in range(0, len(events), 1000)]
    start = time.monotonic()
    for sent, body in enumerate(bodies):
        time.sleep(max(start + 1000 * sent / rate - time.monotonic(), 0))
        caller.call("/v1/events", "POST", body)
    return len(events) / (time.monotonic() - start)


def under_ingest(server: Server, users: list[str]) -> tuple[list[float], float]:
    """The times of lists, asked one after another, while events come at half the top rate; and the share they kept."""
    caller, times, users_in_turn = Caller(server.port), [], cycle(users)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        top = pool.apply(post_again, (server.port, 1e9, "a"))
        posting = pool.apply_async(post_again, (server.port, top / 2, "b"))
        time.sleep(0.5)
        while not posting.ready():
            times.append(caller.top_ten(next(users_in_turn)))
        return times, posting.get() / top


def compare(redis: RedisServer) -> Iterator[Comparison]:
    redis.client.flushall()
    run("replay", dataset(MOVIELENS), redis=redis.url).check_returncode()
    users = random.Random(0).sample(sorted({event["user"] for event in movielens()}), 943)
    model, river = SlopeOne().fit(surprise_data(MOVIELENS)[0]), river_ranker()
    times = defaultdict(list)
    with Server(redis=redis.url, processes=0) as server:
        caller, get = Caller(server.port), partial(through_http_client, HTTPConnection("127.0.0.1", server.port))
        measures = {
            "auto": lambda user: get(f"/v1/recommend?user={user}"),
            "river": river,
            "empty": lambda _: get("/healthz"),
            "slope-one": lambda user: caller.top_ten(user, "slope-one"),
        }
        for start in range(0, len(users), 50):
            for name, measure in measures.items():
                times[name] += map(measure, users[start : start + 50])
    ours = {name: 1000 * median(own) for name, own in times.items()}
    surprise = 1000 * median(surprise_top_ten(model, user) for user in users[:200])
    yield Comparison("`slope-one` top ten over HTTP", ours["slope-one"], "Surprise, scoring every item", surprise, "ms")
    work = "`auto` top ten through `http.client`"
    yield Comparison(work, ours["auto"], "River's `BiasedMF.rank`", ours["river"], "ms")
    yield Comparison(work, ours["auto"], "Floor: an empty request", ours["empty"], "ms", is_race=False)

    commands = defaultdict(list)
    for _ in range(15):
        commands["ours"].append(timed(lambda: run("recommend", 1, redis=redis.url).check_returncode()))
        commands["floor"].append(timed(lambda: subprocess.check_call([sys.executable, "-c", "import numpy, redis"])))
    command, floor = (1000 * median(times) for times in commands.values())
    yield Comparison("`recommend`, the whole command", command, "`import numpy, redis`", floor, "ms", is_race=False)

    yield from ingest_against_idle(redis, users)


def ingest_against_idle(redis: RedisServer, users: list[str]) -> Iterator[Comparison]:
    """The idle times are taken just before and just after, since the machine's pace changes."""
    with Server(redis=redis.url, processes=0) as server:
        idle_times = list(map(Caller(server.port).top_ten, users))
        times, share = under_ingest(server, users)
        idle_times += map(Caller(server.port).top_ten, users)
    idle = 1000 * median(idle_times)
    work = f"`auto`, 99th percentile, with ingest asked at 50% of its top rate and reaching {share:.0%}"
    yield Comparison(work, 1000 * p99(times), "Its idle median", idle, "ms", is_race=False)
    yield Comparison("The same, median", 1000 * median(times), "Its idle median", idle, "ms", is_race=False)
