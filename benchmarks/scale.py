"""Memory and the time of `auto` in simulated stores of two sizes, beside MovieLens."""

import random
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import report
from benchmarks.common import MOVIELENS, MOVIELENS_1M, Caller, dataset, durable_redis, p99
from benchmarks.contrasts import million_users
from benchmarks.report import figure
from benchmarks.simulator import simulate, simulate_ratings, write_log
from stream_recs import Recommender
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from tests.support.processes import COMMAND, RedisServer, Server, environment, wait_until

MIB = 1 << 20
_ASKED = 900


def cost(redis: RedisServer, *words: str | Path) -> list[str]:
    """Of a command: its time, its process's memory, and its longest call to Redis."""
    redis.client.config_set("slowlog-log-slower-than", 1000)
    redis.client.config_set("slowlog-max-len", 100_000)
    redis.client.slowlog_reset()
    start = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *words], env=environment(redis=redis.url), stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:  # `wait4` would count the memory of this process, from which it was forked
        with suppress(OSError, TypeError):
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        time.sleep(0.01)
    assert process.returncode == 0
    seconds, slowest = time.perf_counter() - start, max(call["duration"] for call in redis.client.slowlog_get(100_000))
    return [f"{figure(seconds)} s", f"{peak >> 10:,} MiB", f"{figure(slowest / 1000)} ms"]


def memory(redis: RedisServer) -> int:
    return redis.client.info("memory")["used_memory"]


def query_times(redis: RedisServer, users: int) -> list[str]:
    """Each user is asked for once, after a third as many others have warmed the server."""
    with Server(redis=redis.url) as server:
        caller, asked = Caller(server.port), random.Random(0).sample(range(1, users), _ASKED)
        times = [1000 * caller.top_ten(user) for user in asked][_ASKED // 4 :]
    return [f"{figure(median(times))} ms", f"{figure(p99(times))} ms"]


def sizes(redis: RedisServer) -> list[str]:
    """Bytes for each user's profile, for each item's rows apart from their cells, and for each pair of items."""
    with Recommender.open(redis=redis.url) as recs:
        stats, keys = recs.stats(), recs.namespace().home.keys
        profiles = random.Random(0).sample(recs.namespace().home.profile_keys(), min(stats.users, 5000))
        per_user = (
            np.mean([redis.client.memory_usage(keys.profile(key)) for key in profiles])
            + redis.client.memory_usage(keys.users) / stats.users
        )
        (view := recs.reader().view).refresh()
        rows = np.arange(0, len(view.items), step := len(view.items) // 5000 + 1)
        cells = step * sum(len(view.each_row(Table.PAIRS, rows[at : at + 1])[0][0]) for at in range(len(rows)))
        pair_bytes = step * sum(
            redis.client.memory_usage(f"{keys.table(0, Table.PAIRS)}:{row}", 0) or 0 for row in rows
        )
    rest = memory(redis) - pair_bytes - per_user * stats.users
    return [
        f"{stats.items:,}",
        figure(cells / 2),
        figure(per_user),
        figure(2 * pair_bytes / cells),
        figure(rest / stats.items),
    ]


def baseline_memory(redis: RedisServer) -> int:
    """Of the pair table that the store holds, written as a count field and a sum field for each pair."""
    with Recommender.open(redis=redis.url) as recs:
        (view := recs.reader().view).refresh()
        names, rows = view.items.names, view.rows(Table.PAIRS, np.arange(len(view.items)))
    redis.client.flushall()
    redis.client.config_set("appendonly", "no")
    for item in range(len(rows)):
        columns, cells = rows.row(item)
        halves = zip(("count", "sum"), unpack(cells), (1, 100), strict=True)
        fields = {
            f"{kind}:{names[other]}": value
            for kind, half, unit in halves
            for other, value in zip(columns.tolist(), (half // unit).tolist(), strict=True)
        }
        if fields:
            redis.client.hset(f"pairs:{names[item]}", mapping=fields)
    return memory(redis)


def main() -> None:
    simulated = {
        "Simulated: 1 million events, 100,000 users, 20,000 items": (1_000_000, 100_000, 20_000, 1.0),
        "Simulated: 10 million events, 1 million users, 200,000 items": (10_000_000, 1_000_000, 200_000, 1.0),
        "Simulated, like books: 110,000 events, 10,000 users, 27,000 items": (110_000, 10_000, 27_000, 1.8),
        "Simulated, like books: 1.1 million events, 100,000 users, 270,000 items": (1_100_000, 100_000, 270_000, 1.8),
    }
    rows, parts, upkeep = [], [], []
    with durable_redis() as redis, tempfile.TemporaryDirectory() as folder:

        def measure(name: str, path: Path, users: int) -> None:
            redis.client.flushall(asynchronous=True)  # a large store takes longer than the client waits
            wait_until(lambda: not redis.client.info("memory")["lazyfree_pending_objects"], 120)
            rows.append(
                [name, *cost(redis, "replay", path), f"{memory(redis) // MIB:,} MiB", *query_times(redis, users)]
            )
            parts.append([name, *sizes(redis)])
            if name.startswith("Simulated:"):
                upkeep.extend([name, f"`{command}`", *cost(redis, command)] for command in ("verify", "rebuild"))
            print(rows[-1], parts[-1], upkeep[-2:], flush=True)

        measure("MovieLens 100K", dataset(MOVIELENS), 944)
        for name, (*size, spread) in simulated.items():
            log = (simulate_ratings if "books" in name else simulate)(*size, spread=spread)
            path = write_log(Path(folder, "log.csv"), log)
            some_users = log["user"].to_numpy()[::1000].tolist()
            del log
            measure(name, path, size[1])
            if size[1] == 1_000_000:
                contrast = million_users(redis, some_users, "default")
        measure("MovieLens 1M", dataset(MOVIELENS_1M), 6041)
        ours, theirs = memory(redis), baseline_memory(redis)
    header = ("Log", "Replay", "Its process", "Longest Redis call", "Redis memory", "`auto`, median", "99th percentile")
    sizing = ("Log", "Items", "Pairs", "Bytes a user", "Bytes a pair", "All other bytes, by item")
    baseline = f"With a hash field per pair, MovieLens 1M's pairs alone take {theirs // MIB:,} MiB, "
    baseline += f"{theirs / ours:.1f} times our whole store."
    upkeep_table = report.table(("Log", "Command", "Time", "Its process", "Longest Redis call"), upkeep)
    tables = [
        report.table(header, rows),
        report.compared([contrast]),
        baseline,
        report.table(sizing, parts),
        upkeep_table,
    ]
    report.publish("scale", "\n\n".join(tables))


if __name__ == "__main__":
    main()
