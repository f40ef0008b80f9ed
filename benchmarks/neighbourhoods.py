"""A top ten over HTTP from `item-item` and `user-user` on MovieLens 1M, beside Surprise scoring every item."""

import random
from collections.abc import Iterator
from statistics import median

from surprise import KNNWithMeans

from benchmarks.common import MOVIELENS_1M, Caller, dataset, surprise_data, surprise_top_ten
from benchmarks.report import Comparison
from stream_recs.read.strategies import item_item, user_user
from tests.support.processes import RedisServer, Server, run

_USERS, _PEER = 200, "Surprise's `KNNWithMeans`, once fitted"


def compare(redis: RedisServer) -> Iterator[Comparison]:
    data, _ = surprise_data(MOVIELENS_1M)
    users = [data.to_raw_uid(user) for user in random.Random(0).sample(data.all_users(), _USERS)]
    redis.client.flushall()
    run("replay", dataset(MOVIELENS_1M), redis=redis.url).check_returncode()
    for strategy, k in (("item-item", item_item.K), ("user-user", user_user.K)):
        model = KNNWithMeans(
            k, sim_options={"name": "pearson", "user_based": strategy == "user-user"}, verbose=False
        ).fit(data)
        theirs = 1000 * median(surprise_top_ten(model, user) for user in users)
        with Server(redis=redis.url) as server:
            caller = Caller(server.port)
            first, cached = ([1000 * caller.top_ten(user, strategy) for user in users] for _ in range(2))
        yield Comparison(f"`{strategy}` on MovieLens 1M, a user's first call", median(first), _PEER, theirs, "ms")
        yield Comparison("The same, cached", median(cached), _PEER, theirs, "ms")
        yield Comparison("The same, the slowest on a cold server", max(first), _PEER, theirs, "ms")
