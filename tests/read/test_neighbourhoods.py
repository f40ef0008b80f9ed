import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from stream_recs import Recommender
from stream_recs.api.replies import Prediction
from stream_recs.read import other_users
from stream_recs.read.strategies import user_user
from stream_recs.store.upkeep.compaction import compact
from stream_recs.store.views import lagging
from tests.support.folds import fold_errors
from tests.support.logs import rate, simulated, without_ids
from tests.support.neighbourhoods import Plain
from tests.support.processes import Server, run
from tests.support.reference import Reference


def rate_all(recs, ratings):
    recs.ingest(rate(user, item, value) for user, own in ratings.items() for item, value in own.items())


def test_adjusted_cosine_centres_on_all_of_a_users_ratings(fake):
    rate_all(
        fake,
        {
            "mean 3": {"a": 1, "b": 2, "c": 4, "d": 5},
            "mean 3.5": {"a": 5, "b": 5, "c": 2, "d": 2},
            "mean 4": {"a": 4, "b": 5, "c": 3},
            "only a": {"a": 1, "e": 5},
        },
    )
    assert fake.pair("a", "b").adjusted_cosine == pytest.approx(0.8246, abs=5e-5)
    assert fake.pair("b", "e").adjusted_cosine is None


def test_baselines(fake):
    rate_all(fake, {"amy": {"a": 4}, "mean 2": {"x": 3, "b": 1}, "mean 3": {"x": 3}})
    assert fake.predict("amy", "x", strategy="bias-from-mean") == Prediction(4.5, 4.5, 2, "bias-from-mean")
    assert fake.predict("amy", "x", strategy="item-mean") == Prediction(3, 3, 2, "item-mean")


def test_users_who_rate_everything_alike_have_no_correlation_but_a_cosine(fake):
    baskets = {"amy": "ab", "ben": "abc", "cy": "acd", "dee": "e"}
    fake.ingest({"user": user, "item": item, "type": "purchase"} for user in baskets for item in baskets[user])
    assert fake.pair("a", "b").adjusted_cosine is None
    assert fake.neighbours("amy").neighbours == fake.similar("a", by="adjusted-cosine").items == []
    assert fake.predict("amy", "c", strategy="user-user").strategy == "user-mean"

    near = fake.neighbours("amy", similarity="cosine").neighbours
    assert [(one.user, one.similarity) for one in near] == [
        ("ben", pytest.approx(2 / 6**0.5)),
        ("cy", pytest.approx(1 / 6**0.5)),
    ]
    listed = fake.recommend("amy", strategy="user-user", similarity="cosine")
    assert [(entry.item, entry.score) for entry in listed] == [
        ("c", near[0].weight + near[1].weight),
        ("d", near[1].weight),
    ]


options = st.fixed_dictionaries(
    {
        "k": st.sampled_from([1, 2, 50]),
        "shrinkage": st.sampled_from([0, 3, 100]),
        "min_similarity": st.sampled_from([0, 0, 0.45]),
        "negative": st.booleans(),
        "similarity": st.sampled_from(["pearson", "pearson", "cosine"]),
    }
)


@pytest.mark.slow
@given(st.integers(0, 2**32), st.sampled_from([3, 1000]), options)
@settings(max_examples=12)
def test_every_formula_matches_a_plain_version_as_ratings_change(open_new, shards, seed, window, options):
    log = simulated(120, users=6, items=6, seed=seed)
    with open_new(shards=shards, ratings={"window": window}) as recs:
        for start, end in ((0, 30), (30, 119), (119, 120)):
            recs.ingest(log[start:end])
            if end == 119:
                compact(recs.namespace().home)
            assert_matches(recs, Reference(log[:end], window), **options)


OPTIONS_OF = {
    "item-item": ["k", "shrinkage", "min_similarity"],
    "user-user": ["k", "shrinkage", "min_similarity", "negative", "similarity"],
    "bias-from-mean": [],
}


def assert_matches(recs, reference, k, **options):
    plain, items = Plain(reference), reference.items
    for j in items:
        for i in items:
            assert recs.pair(j, i).adjusted_cosine == pytest.approx(plain.adjusted_cosine(j, i)[0])
    for user in plain.all:
        found = [astuple(one) for one in recs.neighbours(user, **options).neighbours]
        assert found == [pytest.approx(one) for one in plain.neighbours(user, **options)]
        expected = {
            "item-item": {
                j: plain.item_item(user, j, k, options["shrinkage"], options["min_similarity"]) for j in items
            },
            "user-user": {j: plain.user_user(user, j, k, **options) for j in items},
            "bias-from-mean": {j: plain.bias_from_mean(user, j) for j in items},
        }
        for strategy, by_item in expected.items():
            used = {name: (options | {"k": k})[name] for name in OPTIONS_OF[strategy]}
            for j, right in by_item.items():
                got = recs.predict(user, j, strategy=strategy, **used)
                assert ((got.raw, got.support) if got.strategy == strategy else None) == pytest.approx(right)
            if strategy == "item-item" or (strategy == "user-user" and options["similarity"] == "pearson"):
                listed = recs.recommend(user, strategy=strategy, include_seen=True, **used)
                scores = {j: right[0] for j, right in by_item.items() if right}
                assert {entry.item: entry.score for entry in listed} == pytest.approx(scores)


def test_in_a_large_store_others_lag_by_a_bound_and_the_user_not_at_all(recs, monkeypatch):
    recs.ingest(simulated(12_000, users=300, items=200))
    rate_all(recs, {"amy": {"x": 5, "y": 1}, "ben": {"x": 5, "y": 1}})

    def similarity():
        return recs.neighbours("amy", negative=True).neighbours[0].similarity

    assert similarity() == 1
    rate_all(recs, {"ben": {"x": 1, "y": 5}})
    assert similarity() == 1
    rate_all(recs, {"amy": {"x": 1, "y": 5}})
    assert similarity() == -1
    monkeypatch.setattr(lagging, "LAG", lagging.LAG._replace(seconds=0))
    assert similarity() == 1


def test_the_work_for_a_popular_item_is_bounded(recs, monkeypatch):
    monkeypatch.setattr(other_users, "MOST_RATERS", 10)
    monkeypatch.setattr(user_user, "_MOST_RATERS_READ", 50)
    chance = random.Random(0)
    rate_all(recs, {user: {"hit": 5, f"own-{user}": chance.randint(1, 4)} for user in range(200)})
    rate_all(recs, {"amy": {"hit": 5, "own-3": 1}, "ben": {"hit": 5, "unique": 1}})
    near = [one.user for one in recs.neighbours("amy", n=100).neighbours]
    assert near[0] == "3" and len(near) == 10
    assert recs.predict("amy", "hit", strategy="bias-from-mean").support == 9
    assert len(recs.neighbours("ben", n=100).neighbours) == 9


def test_every_interface_gives_the_same_answer(store, recs):
    recs.ingest(simulated(600, users=20, items=40))
    with Server(**store) as server:
        for name, subject, options in [
            ("similar", {"item": "i1"}, {"by": "also-viewed"}),
            ("neighbours", {"user": "u1"}, {"shrinkage": 5}),
            ("predict", {"user": "u1", "item": "i1"}, {"strategy": "user-user", "k": 2}),
        ]:
            status, reply = server.get(f"/v1/{name}", **subject, **options)
            flags = [word for option, value in options.items() for word in (f"--{option}", value)]
            reply = without_ids(reply)
            assert status == 200 and all(reply.values())
            assert without_ids(json.loads(run(name, *subject.values(), *flags, "--json", **store).stdout)) == reply
            assert without_ids(getattr(recs, name)(**subject, **options)) == reply
        assert server.get("/v1/similar", item="i1", by="colour") == (
            400,
            {
                "error": "by: 'colour' is unknown; the choices are auto, content, adjusted-cosine, also-viewed, "
                "also-bought"
            },
        )


def test_options_can_have_defaults(store, recs):
    recs.ingest(simulated(600, users=20, items=40))
    with Recommender.open(**store, similar={"n": 2}, predict={"strategy": "item-item", "k": 1}) as other:
        assert len(other.similar("i1")) == 2
        assert astuple(other.predict("u1", "i1"))[2:] == (1, "item-item")


@pytest.mark.slow
def test_movielens_folds(open_new, tmp_path):
    errors = fold_errors(open_new, tmp_path, ["user-user", "item-item"])
    assert np.abs(errors["user-user"]).mean() <= 0.735
    assert np.abs(errors["item-item"]).mean() <= 0.725
