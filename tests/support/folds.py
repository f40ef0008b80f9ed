"""MovieLens 100K's five standard folds."""

import gc
from collections import defaultdict

import numpy as np

from tests.support.logs import dataset


def fold_errors(open_new, folder, strategies):
    """By strategy, a row of errors for each fold. A list predicts all of a user's held-out items in one call."""
    lines, errors = dataset("raw/ml-100k/u.data").read_text().splitlines(keepends=True), defaultdict(list)
    for at in range(0, 100_000, 20_000):
        (training := folder / "training").write_text("".join(lines[:at] + lines[at + 20_000 :]))
        held_out = defaultdict(dict)
        for user, item, value, _ in map(str.split, lines[at : at + 20_000]):
            held_out[user][item] = int(value)
        with open_new() as recs:
            recs.replay(training)
            for strategy in strategies:
                errors[strategy].append([one for own in held_out.items() for one in _errors(recs, strategy, *own)])
        del recs
        gc.collect()  # a closed recommender's caches are in reference cycles, and would pile up
    return {strategy: np.array(rows) for strategy, rows in errors.items()}


def _errors(recs, strategy, user, values):
    listed = {entry.item: entry.score for entry in recs.recommend(user, strategy=strategy, candidates=list(values))}
    for item, value in values.items():
        # An item that a list cannot score gets less than 1, and `predict` knows what stands in.
        yield (
            min(listed[item], 5) if listed[item] >= 1 else recs.predict(user, item, strategy=strategy).rating
        ) - value
