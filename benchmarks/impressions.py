"""What impressions cost on MovieLens 100K: taking them in by HTTP and Kafka, and a list in a store that has them."""

import json
import random
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import report
from benchmarks.common import MOVIELENS, Caller, Event, dataset, durable_redis, movielens, timed
from stream_recs import Publisher, Recommender
from tests.support.kafka import Broker, Worker
from tests.support.processes import Server, run, wait_until

USERS = 900
ROUNDS = 20
BATCH = 1000
KINDS = ("click", "impression")


def events_of(caller: Caller, kind: str, round_number: int) -> list[Event]:
    """Ten events of this kind for each user, on the items of a list of theirs. Only impressions name the list."""
    time = movielens()[-1]["time"] + 7200 * round_number
    events = []
    for user in random.Random(round_number).sample(range(1, USERS + 1), USERS):
        listed = json.loads(caller.call(f"/v1/recommend?user={user}"))
        shared = {"user": user, "type": kind, "time": time} | ({"list": listed["list"]} if kind == "impression" else {})
        events += [shared | {"item": entry["item"]} for entry in listed["items"]]
    return events


def posting_seconds(caller: Caller, events: list[Event]) -> float:
    bodies = [json.dumps(events[at : at + BATCH]).encode() for at in range(0, len(events), BATCH)]
    return timed(lambda: [caller.call("/v1/events", "POST", body) for body in bodies])


def publishing_seconds(publisher: Publisher, recs: Recommender, events: list[Event]) -> float:
    """Until a worker has stored them."""
    shard = recs.namespace().home
    total = shard.state().events + len(events)
    return timed(lambda: publisher.publish(events) and wait_until(lambda: shard.state().events == total, 60))


def main() -> None:
    with durable_redis() as redis, Broker() as broker, ExitStack() as stack:
        callers, routes = {}, {}
        for kind in ("plain", *KINDS):
            run("replay", dataset(MOVIELENS), redis=redis.url, namespace=kind).check_returncode()
            callers[kind] = Caller(stack.enter_context(Server(redis=redis.url, namespace=kind)).port)
        for kind in KINDS:
            settings = {"redis": redis.url, "kafka": broker.address, "namespace": kind}
            stack.enter_context(Worker(**settings))
            ends = [stack.enter_context(end.open(**settings)) for end in (Publisher, Recommender)]
            routes[kind] = [partial(posting_seconds, callers[kind]), partial(publishing_seconds, *ends)]
        seconds = defaultdict(list)
        for round_number in range(ROUNDS):
            route = round_number % 2
            callers["plain"].top_ten(1)  # which keeps its connection open
            for kind in KINDS:
                seconds[route, kind].append(routes[kind][route](events_of(callers[kind], kind, round_number)))
        sides = [callers["plain"], callers["impression"]]
        spans = [[caller.top_ten(user) for caller in sides] for user in [*range(1, USERS + 1)] * 2]
    figures = {
        f"Events a second, {name}": [10 * USERS / median(seconds[route, kind]) for kind in KINDS]
        for route, name in enumerate(("posted in batches of 1,000", "published and stored by a worker"))
    }
    figures["A list's median, in milliseconds"] = [1000 * median(own) for own in zip(*spans[USERS:], strict=True)]
    rows = [(name, *map(report.figure, pair), f"{pair[1] / pair[0]:.2f}") for name, pair in figures.items()]
    report.publish("impressions", report.table(("", "Clicks; no impressions", "Impressions", "Ratio"), rows))


if __name__ == "__main__":
    main()
