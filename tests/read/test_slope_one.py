from unittest.mock import ANY

import numpy as np
import pytest

from stream_recs.api.replies import Pair, Prediction
from tests.support.folds import fold_errors
from tests.support.logs import dataset, rate

BANDS = [
    rate("amy", "Dr. Dog", 4),
    rate("amy", "Lady Gaga", 3),
    rate("amy", "Phoenix", 4),
    rate("ben", "Dr. Dog", 5),
    rate("ben", "Lady Gaga", 2),
    rate("clara", "Lady Gaga", 3.5),
    rate("clara", "Phoenix", 4),
]


def test_three_bands(fake):
    fake.ingest(BANDS)
    assert fake.pair("Dr. Dog", "Lady Gaga") == Pair(count=2, sum=4, deviation=2, adjusted_cosine=ANY)
    assert fake.pair("Lady Gaga", "Dr. Dog") == Pair(count=2, sum=-4, deviation=-2, adjusted_cosine=ANY)
    assert fake.pair("Phoenix", "Lady Gaga") == Pair(count=2, sum=1.5, deviation=0.75, adjusted_cosine=ANY)
    assert fake.pair("Phoenix", "Dr. Dog") == Pair(count=1, sum=0, deviation=0, adjusted_cosine=ANY)
    assert fake.predict("ben", "Phoenix") == Prediction(3.5, 3.5, 3, "slope-one")
    assert [(entry.item, entry.score) for entry in fake.recommend("ben", strategy="slope-one")] == [("Phoenix", 3.5)]


def test_two_users(fake):
    fake.ingest([rate("amy", "Lady Gaga", 3), rate("amy", "Phoenix", 4), rate("ben", "Lady Gaga", 4)])
    assert fake.predict("ben", "Phoenix").rating == 5


def test_a_tenth_user_moves_the_deviation(fake):
    fake.ingest(event for user in range(9) for event in (rate(user, "a", 5), rate(user, "b", 3)))
    assert fake.pair("a", "b").deviation == 2
    fake.ingest([rate(9, "a", 5), rate(9, "b", 1)])
    assert fake.pair("a", "b") == Pair(count=10, sum=22, deviation=2.2, adjusted_cosine=ANY)


def test_a_rated_item_is_predicted_from_the_others_only(fake):
    fake.ingest(BANDS)
    assert fake.predict("ben", "Dr. Dog") == Prediction(4, 4, 2, "slope-one")
    listed = fake.recommend("ben", strategy="slope-one", include_seen=True)
    assert [(entry.item, entry.score) for entry in listed] == [("Dr. Dog", 4), ("Phoenix", 3.5), ("Lady Gaga", 3)]


def test_min_support_drops_thin_evidence(fake):
    fake.ingest(BANDS)
    assert len(fake.recommend("ben", strategy="slope-one", min_support=3)) == 1
    assert len(fake.recommend("ben", strategy="slope-one", min_support=4)) == 0


def test_without_evidence_a_named_mean_stands_in(fake):
    assert fake.predict("amy", "a") == Prediction(None, None, 0, None)
    fake.ingest([rate("amy", "a", 0), rate("ben", "b", 4), rate("ben", "c", 5)])
    assert fake.predict("amy", "b") == Prediction(1, 0, 0, "user-mean")
    assert fake.predict("nobody", "b") == Prediction(4, 4, 0, "item-mean")
    assert fake.predict("nobody", "nothing") == Prediction(3, 3, 0, "overall-mean")


def test_movielens_top_five(recs):
    assert recs.replay(dataset("raw/ml-100k/u.data")).accepted == 100_000
    top = recs.recommend(1, strategy="slope-one", n=5)
    assert [entry.item for entry in top] == ["1653", "1536", "1463", "1599", "1500"]
    assert [entry.score for entry in top] == pytest.approx([6.375, 5.849057, 5.644970, 5.391304, 5.380952], abs=1e-6)
    assert recs.predict(1, 1653) == Prediction(5, 6.375, 8, "slope-one")


@pytest.mark.slow
def test_movielens_folds(open_new, tmp_path):
    errors = fold_errors(open_new, tmp_path, ["slope-one"])["slope-one"]
    assert np.abs(errors).mean() == pytest.approx(0.7399, abs=5e-5)
    assert np.sqrt(np.square(errors).mean(axis=1)).mean() == pytest.approx(0.9403, abs=5e-5)
