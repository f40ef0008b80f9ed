"""Simulated visitors with known tastes, in a shop that gains items daily: what fatigue and exploration add."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from statistics import mean, stdev

import numpy as np

from benchmarks import report
from stream_recs import Recommender

USERS = 400
TOPICS = 10
FIRST_ITEMS = 300
NEW_ITEMS_PER_DAY = 10
DAYS = 30
ROUNDS_PER_DAY = 8
VISITORS_PER_ROUND = 25
SEEDS = range(5)
VARIANTS = {
    "The default": {},
    "Without fatigue": {"fatigue": False},
    "Without exploration": {"exploration": 0},
    "Without either": {"fatigue": False, "exploration": 0},
}
_START = 1_700_006_400
_ATTENTION = 1 / np.sqrt(np.arange(1, 11))  # by place


class Shop:
    """A user's interest in an item is its quality, times whether its topic is theirs, times a whim that stays."""

    def __init__(self, seed: int) -> None:
        chance = np.random.default_rng(seed)
        items = FIRST_ITEMS + DAYS * NEW_ITEMS_PER_DAY
        self.topic = chance.integers(TOPICS, size=items)
        tastes = chance.integers(TOPICS, size=(USERS, 2))
        is_theirs = (tastes[:, :, None] == self.topic).any(axis=1)
        quality = chance.lognormal(0, 0.8, items)
        whims = chance.exponential(1, (USERS, items))
        self.interest = np.minimum(np.where(is_theirs, 0.1, 0.005) * quality * whims, 0.9)
        self.words = chance.integers(12, size=(items, 2))

    def entry(self, item: int) -> dict:
        topic = self.topic[item]
        return {
            "item": item,
            "title": " ".join(f"topic{topic}word{word}" for word in self.words[item]),
            "categories": f"topic{topic}",
        }


def clicks_per_list(variant: str, seed: int) -> float:
    """Every variant meets the same visitors at the same times. One visit in three also finds an item by searching."""
    shop = Shop(seed)
    chance = np.random.default_rng(seed)
    clicks = []
    with tempfile.TemporaryDirectory() as folder, Recommender.open(data=folder) as recs:
        recs.put_items(map(shop.entry, range(FIRST_ITEMS)))
        for day in range(DAYS):
            on_sale = FIRST_ITEMS + (day + 1) * NEW_ITEMS_PER_DAY
            recs.put_items(map(shop.entry, range(on_sale - NEW_ITEMS_PER_DAY, on_sale)))
            for turn in range(ROUNDS_PER_DAY):
                events = []
                for user in chance.choice(USERS, VISITORS_PER_ROUND, replace=False).tolist():
                    visit = {"user": user, "time": _START + 86_400 * day + 7200 * turn}
                    listed = recs.recommend(user, **VARIANTS[variant])
                    items = np.array([int(entry.item) for entry in listed])
                    clicked = items[chance.random(10) < _ATTENTION * shop.interest[user, items]]
                    events += [visit | {"item": item, "type": "impression", "list": listed.list} for item in items]
                    events += [visit | {"item": item, "type": "click", "list": listed.list} for item in clicked]
                    wishes = shop.interest[user, :on_sale]
                    found = chance.choice(on_sale, p=wishes / wishes.sum())
                    events += [visit | {"item": found, "type": "click"}] if chance.random() < 1 / 3 else []
                    clicks.append(len(clicked))
                recs.ingest(events)
    return mean(clicks)


def main() -> None:
    runs = list(product(VARIANTS, SEEDS))
    with ProcessPoolExecutor(2) as pool:
        found = dict(zip(runs, pool.map(clicks_per_list, *zip(*runs, strict=True)), strict=True))
    rows = []
    for variant in VARIANTS:
        lifts = [found["The default", seed] / found[variant, seed] - 1 for seed in SEEDS]
        lift = f"{mean(lifts):+.1%} ± {stdev(lifts) / len(lifts) ** 0.5:.1%}" if any(lifts) else ""
        rows.append([variant, f"{mean(found[variant, seed] for seed in SEEDS):.3f}", lift])
    report.publish(
        "visitors",
        report.table(("Simulated", "Clicks for each list", "What the default adds, ± its standard error"), rows),
    )


if __name__ == "__main__":
    main()
