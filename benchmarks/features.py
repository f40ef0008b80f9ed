"""Every other feature, through each interface that has it, on a small real store and a large simulated one."""

import json
import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from benchmarks import report
from benchmarks.common import Caller, dataset, durable_redis, timed
from benchmarks.simulator import simulate, write_log
from stream_recs import Recommender
from tests.support.processes import RedisServer, Server, run

QUERIES = {
    "`similar`": ("similar", "item", {}),
    "`similar`, also viewed": ("similar", "item", {"by": "also-viewed"}),
    "`recommend`, explained": ("recommend", "user", {"explain": True}),
    "`recommend`, a rare category and an age": ("recommend", "user", {"category": "c7", "max_age": "99y"}),
    "`recommend`, `slope-one`": ("recommend", "user", {"strategy": "slope-one"}),
    "`recommend`, `item-item`": ("recommend", "user", {"strategy": "item-item"}),
    "`neighbours`": ("neighbours", "user", {}),
}


def measure(redis: RedisServer, log: Path, folder: str) -> dict[str, str]:
    """By feature, the median milliseconds in Python, over HTTP and as a whole command. No id is asked for twice."""

    def command(*words: object) -> None:
        run(*words, redis=redis.url).check_returncode()

    def each(subject: str, *ways: Callable[[str], object], times: int = 21) -> str:
        counts = (times, times, 3)
        spans = (
            median(timed(partial(way, ids[subject].pop())) for _ in range(count))
            for way, count in zip(ways, counts, strict=True)
        )
        return " / ".join(report.figure(1000 * seconds) for seconds in spans)

    def query(name: str, subject: str, options: dict) -> str:
        flags = [
            f"--{option.replace('_', '-')}" + f"={value}" * (value is not True) for option, value in options.items()
        ]
        return each(
            subject,
            partial(getattr(recs, name), **options),
            lambda one: caller.call(f"/v1/{name}?{urlencode(options | {subject: one})}"),
            lambda one: command(name, *flags, "--", one),
        )

    redis.client.flushall()
    command("replay", log)
    with Recommender.open(redis=redis.url) as recs, Server(redis=redis.url) as server:
        home, caller, chance = recs.namespace().home, Caller(server.port), random.Random(0)
        people = home.load(chance.sample(sorted(home.profile_keys()), 500)).profiles.people
        ids = {"user": [person.name for person in people], "item": chance.sample(home.items.names[:2000], 200)}
        entries = [
            {"item": item, "title": f"Title {item}", "categories": [f"c{at % 100}"]}
            for at, item in enumerate(home.items.names)
        ]
        found = {"Loading the catalogue, in Python": report.figure(1000 * timed(lambda: recs.put_items(entries)))}
        found |= {feature: query(*how) for feature, how in QUERIES.items()}
        into = ids["user"].pop()
        found["`merge`"] = each(
            "user",
            lambda one: recs.merge(one, into),
            lambda one: caller.call("/v1/merge", "POST", json.dumps({"from": one, "into": into}).encode()),
            lambda one: command("merge", "--", one, into),
            times=5,
        )
        found["`forget`"] = each(
            "user",
            recs.forget,
            lambda one: caller.call(f"/v1/user?user={one}", "DELETE"),
            partial(command, "forget", "--"),
            times=5,
        )
    for words in (["verify"], ["rebuild"], ["backup", f"{folder}/copy"], ["restore", f"{folder}/copy", "--overwrite"]):
        found[f"`{words[0]}`, the command"] = report.figure(1000 * timed(partial(command, *words)))
    return found


def main() -> None:
    with durable_redis() as redis, tempfile.TemporaryDirectory() as folder:
        small = measure(redis, dataset("logs/deskdrop.csv.gz"), folder)
        large = measure(redis, write_log(Path(folder, "log.csv"), simulate(1_000_000, 100_000, 20_000)), folder)
    header = ("Milliseconds: Python / HTTP / command", "Deskdrop, 72,000 events", "Simulated, a million events")
    report.publish("features", report.table(header, ((name, small[name], large[name]) for name in small)))


if __name__ == "__main__":
    main()
