"""What impressions cost over HTTP: taking them in, and a list in a store that has them. The store is MovieLens 100K."""

import json
import random
from functools import partial
from statistics import median

from benchmarks import report
from benchmarks.common import MOVIELENS, Caller, dataset, durable_redis, movielens, timed
from tests.support.processes import Server, run

USERS = 900
ROUNDS = 20
LISTS_PER_BATCH = 100


def batches(caller: Caller, kind: str, round_number: int) -> list[bytes]:
    """Ten events of this kind for each user, on the items of a list of theirs. Only impressions name the list."""
    time = movielens()[-1]["time"] + 7200 * round_number
    events = []
    for user in random.Random(round_number).sample(range(1, USERS + 1), USERS):
        listed = json.loads(caller.call(f"/v1/recommend?user={user}"))
        shared = {"user": user, "type": kind, "time": time} | ({"list": listed["list"]} if kind == "impression" else {})
        events += [shared | {"item": entry["item"]} for entry in listed["items"]]
    size = 10 * LISTS_PER_BATCH
    return [json.dumps(events[at : at + size]).encode() for at in range(0, len(events), size)]


def main() -> None:
    with durable_redis() as redis:
        for namespace in ("plain", "click", "impression"):
            run("replay", dataset(MOVIELENS), redis=redis.url, namespace=namespace).check_returncode()
        with (
            Server(redis=redis.url, namespace="plain") as plain,
            Server(redis=redis.url, namespace="click") as clicked,
            Server(redis=redis.url, namespace="impression") as shown,
        ):
            seconds = {"click": 0.0, "impression": 0.0}
            for round_number in range(ROUNDS):
                for kind, server in (("click", clicked), ("impression", shown)):
                    caller = Caller(server.port)
                    for body in batches(caller, kind, round_number):
                        seconds[kind] += timed(partial(caller.call, "/v1/events", "POST", body))
            callers = [Caller(plain.port), Caller(shown.port)]
            spans = [[caller.top_ten(user) for caller in callers] for user in [*range(1, USERS + 1)] * 2]
    rates = [ROUNDS * USERS * 10 / seconds[kind] for kind in ("click", "impression")]
    lists = [1000 * median(own) for own in zip(*spans[USERS:], strict=True)]
    rows = [
        ("Events a second, in batches of 1,000", *map(report.figure, rates), f"{rates[1] / rates[0]:.2f}"),
        ("A list's median, in milliseconds", *map(report.figure, lists), f"{lists[1] / lists[0]:.2f}"),
    ]
    report.publish("impressions", report.table(("", "Clicks; no impressions", "Impressions", "Ratio"), rows))


if __name__ == "__main__":
    main()
