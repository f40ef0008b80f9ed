"""A top ten over HTTP from `item-item` and `user-user` on MovieLens 1M, beside Surprise scoring every item."""

import csv
import gzip
import heapq
import http.client
import random
import statistics
import tempfile
from functools import partial

from surprise import Dataset, KNNWithMeans, Reader

from benchmarks.common import dataset, durable_redis, timed
from stream_recs.strategies import item_item, user_user
from tests.support.processes import Server, run

_USERS = 200


def trainset(path):
    with gzip.open(path, "rt") as source, tempfile.NamedTemporaryFile("w") as plain:
        plain.writelines(" ".join(row[:3]) + "\n" for row in list(csv.reader(source))[1:])
        plain.flush()
        return Dataset.load_from_file(plain.name, Reader()).build_full_trainset()


def surprise_top(model, user: str) -> list[int]:
    """Through `estimate` and inner ids, its quickest way."""
    data, inner = model.trainset, model.trainset.to_inner_uid(user)
    seen = {item for item, _ in data.ur[inner]}
    unseen = (item for item in data.all_items() if item not in seen)
    return heapq.nlargest(10, unseen, key=lambda item: model.estimate(inner, item)[0])


def our_top(connection: http.client.HTTPConnection, strategy: str, user: str) -> None:
    connection.request("GET", f"/v1/recommend?user={user}&strategy={strategy}")
    assert connection.getresponse().read().count(b'"score"') == 10


def main() -> None:
    data = trainset(path := dataset("raw/movielens-1m.csv.gz"))
    users = [data.to_raw_uid(user) for user in random.Random(0).sample(data.all_users(), _USERS)]
    with durable_redis() as redis:
        run("replay", path, redis=redis.url).check_returncode()
        print("| Strategy | Call | Median ms | Mean ms | Slowest ms | Median speed-up |\n|---|---|--:|--:|--:|--:|")
        for strategy, k in (("item-item", item_item.K), ("user-user", user_user.K)):
            model = KNNWithMeans(
                k, sim_options={"name": "pearson", "user_based": strategy == "user-user"}, verbose=False
            )
            fit = timed(partial(model.fit, data))
            times = {
                f"Surprise, after a fit of {fit:.0f} s": [timed(partial(surprise_top, model, user)) for user in users]
            }
            with Server(redis=redis.url) as server:
                ask = partial(our_top, http.client.HTTPConnection("127.0.0.1", server.port), strategy)
                for call in ("First for each user, from a cold server", "Cached"):
                    times[call] = [timed(partial(ask, user)) for user in users]
            peer = statistics.median(next(iter(times.values())))
            for call, seconds in times.items():
                figures = (f"{1000 * summary(seconds):,.1f}" for summary in (statistics.median, statistics.mean, max))
                print(f"| `{strategy}` | {call} | {' | '.join(figures)} | {peer / statistics.median(seconds):.0f}x |")


if __name__ == "__main__":
    main()
