"""Every other feature, through each interface that has it, on a small real store and a large simulated one."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.common import Caller, dataset, durable_redis, timed
from benchmarks.simulator import simulate, write_log
from stream_recs import Recommender
from tests.support.processes import RedisServer, Server, run

STEERING = {"where": "price < 50", "boost": [{"where": "margin > 0.3", "by": 2}], "limit_per": {"brand": 2}}
NEW_ITEMS = [f"new-{at}" for at in range(100)]
QUERIES = {
    "`similar`": ("similar", "item", {}),
    "`similar`, also viewed": ("similar", "item", {"by": "also-viewed"}),
    "`similar`, by content": ("similar", "item", {"by": "content"}),
    "`recommend`, explained": ("recommend", "user", {"explain": True}),
    "`recommend`, a rare category and an age": ("recommend", "user", {"category": "c7", "max_age": "99y"}),
    "`recommend`, a condition, a boost and a cap": ("recommend", "user", STEERING),
    "`recommend`, from a placement with variants": ("recommend", "user", {"placement": "home"}),
    "`recommend`, a variety of 0.5": ("recommend", "user", {"variety": 0.5}),
    "`recommend`, among 100 new items": ("recommend", "user", {"candidates": NEW_ITEMS}),
    "`recommend`, `slope-one`": ("recommend", "user", {"strategy": "slope-one"}),
    "`recommend`, `item-item`": ("recommend", "user", {"strategy": "item-item"}),
    "`why`": ("why", "about", {}),
    "`neighbours`": ("neighbours", "user", {}),
}
CALLS = 21
COMMANDS = 3
Way = Callable[[str], object]


def flags_of(options: dict) -> Iterator[str]:
    for option, given in options.items():
        flag = f"--{option.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            yield flag if value is True else f"{flag}={value if isinstance(value, str) else json.dumps(value)}"


def catalogue(items: list[str]) -> list[dict]:
    chance = random.Random(0)
    return [
        {
            "item": item,
            "title": " ".join(f"word{chance.randrange(size)}" for size in (200, 2000, 20_000)),
            "categories": [f"c{at % 100}"],
            "attributes": {"price": at % 97, "margin": at % 50 / 100, "brand": f"brand-{at % 89}"},
        }
        for at, item in enumerate(items)
    ]


def show_lists(recs: Recommender, users: list[str]) -> None:
    """Each user is shown the placement's list, and clicks its first item."""
    events = []
    for user in users:
        shown = recs.recommend(user, placement="home")
        events += [{"user": user, "item": entry.item, "type": "impression", "list": shown.list} for entry in shown]
        events.append(events[-len(shown)] | {"type": "click"})
    recs.ingest(events)


def measure(redis: RedisServer, log: Path, folder: str) -> dict[str, str]:
    """By feature, the median milliseconds in Python, over HTTP and as a whole command. No id is asked for twice."""

    def command(*words: object) -> None:
        run(*words, redis=redis.url).check_returncode()

    def post(path: str, body: object) -> None:
        caller.call(path, "POST", json.dumps(body).encode())

    def each(subject: str, *ways: Way, calls: int = CALLS) -> str:
        spans = (
            median(timed(partial(way, ids[subject].pop())) for _ in range(count))
            for way, count in zip(ways, (calls, calls, COMMANDS), strict=False)
        )
        return " / ".join(report.figure(1000 * seconds) for seconds in spans)

    def query(name: str, subject: str, options: dict) -> str:
        def over_http(one: str) -> None:
            if name == "neighbours":
                caller.call(f"/v1/neighbours?user={one}")
            else:
                post(f"/v1/{name}", options | {subject: one})

        return each(
            subject,
            lambda one: getattr(recs, name)(**options, **{subject: one}),
            over_http,
            lambda one: command(name, *flags_of(options), "--", one),
        )

    redis.client.flushall()
    command("replay", log)
    with Recommender.open(redis=redis.url) as recs:
        home, chance = recs.namespace().home, random.Random(0)
        people = home.load(chance.sample(sorted(home.profile_keys()), 1500)).profiles.people
        items = chance.sample(home.items.names[:2000], 300)
        ids = {"user": [person.name for person in people], "item": items, "about": items}
        entries = catalogue(home.items.names + NEW_ITEMS)
        found = {"Loading the catalogue, in Python": report.figure(1000 * timed(lambda: recs.put_items(entries)))}
        variants = {"plain": {"share": 1, "options": {}}, "steered": {"share": 1, "options": STEERING}}
        recs.put_placements({"name": "home", "options": {}, "variants": variants})
        show_lists(recs, ids["user"][:500])
        ids["cursor"] = [recs.recommend(user).next for user in ids["user"][: 2 * CALLS + COMMANDS]]
        with Server(redis=redis.url) as server:
            caller = Caller(server.port)
            found |= {feature: query(*how) for feature, how in QUERIES.items()}
            found["A cursor's page"] = each(
                "cursor",
                lambda cursor: recs.recommend(cursor=cursor),
                lambda cursor: caller.call(f"/v1/recommend?cursor={cursor}"),
                lambda cursor: command("recommend", "--cursor", cursor),
            )
            lists = [{"placement": "home"}, {"strategy": "trending"}, {"category": "c7"}]
            found["`lists`, three for a page; no command"] = each(
                "user", partial(recs.lists, lists=lists), lambda one: post("/v1/lists", {"user": one, "lists": lists})
            )
            found["`report` of an experiment"] = each(
                "user",
                lambda _: recs.report("home"),
                lambda _: caller.call("/v1/report?placement=home"),
                lambda _: command("report", "home"),
            )
            into = ids["user"].pop()
            found["`merge`"] = each(
                "user",
                lambda one: recs.merge(one, into),
                lambda one: post("/v1/merge", {"from": one, "into": into}),
                lambda one: command("merge", "--", one, into),
                calls=5,
            )
            found["`forget`"] = each(
                "user",
                recs.forget,
                lambda one: caller.call(f"/v1/user?user={one}", "DELETE"),
                partial(command, "forget", "--"),
                calls=5,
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
