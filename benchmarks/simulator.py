"""Simulated events: Zipf items within taste groups, and log-normal activity. The same seed gives the same log."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

_START, _DAYS, _GROUPS = 1_700_000_000, 90, 200
_TYPES = {"play": 0.6, "click": 0.2, "skip": 0.12, "save": 0.05, "like": 0.03}


def simulate(events: int, users: int, items: int, *, spread: float = 1.0, seed: int = 0) -> pa.Table:
    """Every user has an event. Half of the events are from the whole catalogue, and half from the user's group."""
    chance = np.random.default_rng(seed)
    activity = chance.lognormal(0, spread, users)
    user = chance.permutation(
        np.append(np.arange(users), chance.choice(users, events - users, p=activity / activity.sum()))
    )

    def zipf(size: int) -> np.ndarray:
        weights = 1 / np.arange(1, size + 1)
        return chance.choice(size, events, p=weights / weights.sum())

    item = np.where(chance.random(events) < 0.5, zipf(items), zipf(items // _GROUPS) * _GROUPS + user % _GROUPS)
    kind = pa.array(list(_TYPES)).take(chance.choice(len(_TYPES), events, p=list(_TYPES.values())))
    time = _START + np.sort(chance.integers(_DAYS * 86400, size=events))
    return pa.table({"user": user, "item": item, "type": kind, "time": time})


def simulate_ratings(ratings: int, users: int, items: int, *, spread: float, seed: int = 0) -> pa.Table:
    """As on a book site: every item is rated, most of them by few, and nobody rates one twice."""
    chance = np.random.default_rng(seed)
    activity, weights = chance.lognormal(0, spread, users), 1 / (np.arange(items) + 50)
    user = chance.permutation(
        np.append(np.arange(users), chance.choice(users, ratings - users, p=activity / activity.sum()))
    )
    item = np.append(np.arange(items), chance.choice(items, ratings - items, p=weights / weights.sum()))
    while len(again := np.setdiff1d(np.arange(ratings), np.unique(user * items + item, return_index=True)[1])):
        item[again] = chance.choice(items, len(again), p=weights / weights.sum())
    order, time = chance.permutation(ratings), _START + np.sort(chance.integers(_DAYS * 86400, size=ratings))
    return pa.table({"user": user[order], "item": item[order], "rating": chance.integers(1, 6, ratings), "time": time})


def write_log(path: Path, table: pa.Table) -> Path:
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return path


if __name__ == "__main__":
    write_log(Path(sys.argv[1]), simulate(*map(int, sys.argv[2:])))
