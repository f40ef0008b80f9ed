import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stream_recs.model.content.affinity import rated_affinities, with_taste
from stream_recs.model.content.model import ContentModel
from stream_recs.model.content.new_items import content_weight, new_items, promotions
from stream_recs.model.content.similar import mixed_likeness
from stream_recs.model.content.terms import Content
from tests.support import content as reference
from tests.support.content import all_likeness, random_catalogue

SHOP = ["green tea pot", "black tea cup", "mint tea tin", "steel garden fork", "garden hose reel", "red garden glove"]


def model_of(catalogue, known):
    model = ContentModel()
    model.put(enumerate(catalogue))
    model.set_known(known)
    return model


def affinities_of(ratings, item_count):
    return rated_affinities(item_count, np.array(list(ratings), np.intp), np.array(list(ratings.values()), np.float32))


def shop_with(title):
    return model_of([Content(title) for title in [*SHOP, title]], np.ones(len(SHOP), bool))


@pytest.mark.parametrize("vectors", [False, True])
def test_scores_equal_the_reference(vectors):
    catalogue = random_catalogue(100, vectors=vectors)
    chance = np.random.default_rng(0)
    known = chance.random(100) < 0.8
    affinities = chance.normal(size=100).astype(np.float32)
    table = reference.likeness(catalogue)
    expected = [reference.score(table, item, known, affinities) for item in range(100)]
    assert_allclose(model_of(catalogue, known).scores(np.arange(100), affinities), expected, atol=1e-4)


@pytest.mark.parametrize("vectors", [False, True])
def test_kept_weights_follow_every_change(vectors):
    chance = np.random.default_rng(0)
    known = np.append(chance.random(150) < 0.8, np.zeros(60, bool))
    model = model_of(random_catalogue(150, vectors=vectors), known[:150])
    affinities = chance.normal(size=210).astype(np.float32)
    for content in random_catalogue(30, seed=1, vectors=vectors):
        model.put([(int(chance.integers(len(model.index) + 30) % 210), content)])
        known[chance.integers(len(model.index))] ^= True
        items = np.arange(len(model.index))
        model.set_known(known[items])
        table = all_likeness(model.index)
        expected = [reference.score(table, item, known[items], affinities) for item in items]
        assert_allclose(model.scores(items, affinities), expected, atol=1e-4)


def test_a_new_item_is_promoted_to_the_users_whom_it_suits():
    model = shop_with("white tea strainer")
    users = np.array([50] * len(SHOP) + [0])
    items = new_items(users, np.ones(7, bool), np.arange(7))

    def promoted(ratings):
        scores = model.scores(items, affinities_of(ratings, 7))
        return promotions(items, scores, model.total_weights(items), users[items]).tolist()

    assert promoted({0: 4.5, 1: 4.5}) == [6]
    assert promoted({3: 5, 4: 5}) == []
    assert promoted({0: 1, 1: 1}) == []
    assert promoted({}) == []


def test_a_batch_of_new_variants_do_not_crowd_out_the_known_neighbours():
    model = model_of([Content(title) for title in SHOP + ["green tea kettle"] * 80], np.ones(6, bool))
    assert (model.scores(np.arange(6, 86), affinities_of({0: 5}, 86)) > 0).all()


def test_dislikes_push_similar_items_down():
    assert shop_with("green tea cup").scores(np.array([6]), affinities_of({0: 1}, 7))[0] < 0


def test_shares_name_liked_items_only():
    model = shop_with("green tea cup")
    shares = model.shares(6, affinities_of({0: 5, 1: 1, 2: 4, 3: 5}, 7))
    assert list(shares) == [0, 2]
    assert sum(shares.values()) == pytest.approx(1)
    assert model.shares(6, affinities_of({3: 5}, 7)) == {}


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_taste_of_any_scale_is_added_to_ratings(scale):
    taste = scale * np.array([9, 9, 2, 1], np.float32)
    assert_allclose(with_taste(affinities_of({0: 5, 1: 1}, 5), np.arange(4), taste), [2.25, -1, 1, 0.5, 0])


def test_no_taste_adds_nothing():
    assert_array_equal(with_taste(affinities_of({0: 4}, 2), np.arange(2), np.zeros(2, np.float32)), [1, 0])


def test_behaviour_takes_over_as_an_item_gathers_users():
    assert_allclose(content_weight(np.array([0, 20, 180])), [1, 0.5, 0.1])
    assert_array_equal(new_items(np.array([0, 11, 10, 0, 0]), np.arange(5) != 3, np.arange(5)), [4, 2, 0])


def test_older_new_items_need_higher_scores():
    items = np.arange(100)[::-1]
    scores = np.full(100, 0.4, np.float32)
    assert_array_equal(promotions(items, scores, np.ones(100, np.float32), np.zeros(100, np.int64)), [99, 98])


def test_similar_leans_on_content_only_where_support_is_thin():
    by_behaviour = np.array([0.3, np.nan, np.nan], np.float32)
    by_content = np.array([0, 0.5, 0], np.float32)
    rare = mixed_likeness(by_behaviour, np.array([1, 0, 0]), by_content, users=1)
    common = mixed_likeness(by_behaviour, np.array([60, 0, 0]), by_content, users=200)
    assert rare[1] > rare[0] > rare[2] == 0
    assert common[0] > common[1]
