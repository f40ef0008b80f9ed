from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stream_recs.model.content import index as index_module
from stream_recs.model.content import tfidf
from stream_recs.model.content.index import ContentIndex
from stream_recs.model.content.terms import Content
from tests.support import content as reference
from tests.support.content import all_likeness, index_of, random_catalogue

with_and_without_vectors = pytest.mark.parametrize("vectors", [False, True])


@with_and_without_vectors
def test_likeness_equals_the_reference(vectors, monkeypatch):
    monkeypatch.setattr(tfidf, "_BATCH", 7)
    catalogue = random_catalogue(60, vectors=vectors)
    index = index_of(catalogue)
    expected = reference.likeness(catalogue)
    assert_allclose(all_likeness(index), expected, atol=1e-5)
    assert_allclose(index.pairwise(np.arange(60)), expected + np.eye(60), atol=1e-5)
    assert_allclose(index.likeness(3, np.array([9, 2])), expected[3, [9, 2]], atol=1e-5)


@with_and_without_vectors
def test_single_changes_are_weighed_by_the_last_refit(vectors):
    fitted = random_catalogue(120, vectors=vectors)
    fresh = random_catalogue(130, seed=1, vectors=vectors)
    index = index_of(fitted)
    catalogue = [*fitted, Content(), Content()]
    for item, content in [(120, fresh[0]), (5, fresh[1]), (7, Content()), (121, fresh[0]), (5, fresh[2])]:
        index.put([(item, content)])
        catalogue[item] = content
    assert index.refits == 1
    assert_allclose(all_likeness(index), reference.likeness(catalogue, fitted), atol=1e-5)


@with_and_without_vectors
def test_after_a_refit_changes_in_any_order_equal_a_rebuild(vectors):
    catalogue = random_catalogue(80, vectors=vectors)
    index = index_of(random_catalogue(50, seed=1, vectors=vectors))
    for item in np.random.default_rng(0).permutation(80).tolist():
        index.put([(item, catalogue[item])])
    assert index.refits > 2
    index.refit()
    assert_allclose(all_likeness(index), all_likeness(index_of(catalogue)), atol=1e-6 if vectors else 0, rtol=0)


def test_putting_the_same_content_changes_nothing():
    catalogue = random_catalogue(40, vectors=True)
    index = index_of(catalogue)
    assert not len(index.put(enumerate(catalogue)))
    assert index.refits == 1


@pytest.mark.parametrize(
    "titles",
    [
        ("有机绿茶礼盒", "西湖绿茶", "无线蓝牙音箱"),
        ("ワイヤレスイヤホン黒", "防水イヤホン", "抹茶クッキー"),
        ("รองเท้าวิ่งผู้ชาย", "รองเท้าหนัง", "กาแฟสด"),
        ("무선이어폰", "이어폰을 위한 케이스", "녹차 과자"),
        ("Зелёный ЧАЙ", "чай с мятой", "наушники"),  # noqa: RUF001
    ],
)
def test_titles_in_any_script(titles):
    likeness = all_likeness(index_of([Content(title) for title in titles]))
    assert likeness[0, 1] > 0.05
    assert likeness[0, 2] == 0


@pytest.mark.parametrize("scale", [lambda n: 1950 + n, lambda n: n * 1e-9, lambda n: 10.0**n, lambda n: f"{n}.5"])
def test_numbers_are_alike_by_degree_whatever_their_scale(scale):
    likeness = all_likeness(index_of([Content(data={"a": {"size": scale(n)}}) for n in range(64)]))
    assert likeness[20, 21] > likeness[20, 24] > likeness[20, 35] > likeness[20, 60] == 0


def test_links_and_unique_codes_change_nothing():
    catalogue = [content for content in random_catalogue(60) if content.title]
    cluttered = []
    for n, content in enumerate(catalogue):
        clutter = {"url": f"https://shop.example/red/{n}", "pictures": [f"img/{n}.JPG"], "id": n, "ref": f"AB-{n}"}
        cluttered.append(replace(content, data=content.data | clutter | {"ean13": 4006381333931 + n, "none": None}))
    assert_allclose(all_likeness(index_of(cluttered)), all_likeness(index_of(catalogue)), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda word: Content(description=f"{word} inside"),
        lambda word: Content(categories=[f"{word} > Chairs"]),
        lambda word: Content(data={"maker": {"name": word}}),
        lambda word: Content(data={"cast": [{"name": word}, {"name": "Extra"}]}),
        lambda word: Content(data={"organic": word.lower() == "oak"}),
        lambda word: Content(data={"brand_id": len(word)}),
    ],
)
def test_every_field_counts(make):
    likeness = all_likeness(index_of([make(word) for word in ("Oak", "OAK", "steel", "steel")]))
    assert likeness[0, 1] > 0.9
    assert likeness[0, 2] < 0.5


def test_a_long_description_does_not_drown_the_title():
    boilerplate = " ".join(f"w{n}" for n in range(100))
    catalogue = [Content("green tea pot red lid", boilerplate), Content("green tea pot red lid")]
    catalogue += [Content("steel garden fork long handle", boilerplate)] + [Content(f"x{n}") for n in range(30)]
    likeness = all_likeness(index_of(catalogue))
    assert likeness[0, 1] > likeness[0, 2]


def test_odd_values_and_vectors_do_no_harm():
    numbers = [float("nan"), float("inf"), 10**400, -0.0, "", [], {}, [1, [2]]]
    vectors = [[0, 0], [float("nan"), 1], [], [1e308, 1e308], [1, 1], [1, 1, 1], None, None]
    index = index_of([Content(data={"n": n}, vector=vector) for n, vector in zip(numbers, vectors, strict=True)])
    index.put([(6, Content(vector=[1, 2])), (6, Content())])
    likeness = all_likeness(index)
    assert np.isfinite(likeness).all()
    assert likeness[3, 4] == pytest.approx(1)
    assert likeness[4, 5] == 0


def test_items_without_content_are_like_no_other():
    index = ContentIndex()
    index.grow(3)
    assert not all_likeness(index).any()
    assert not len(index.nearest(0, np.ones(3, bool), 5)[0])


def test_nearest_keeps_to_the_mask_and_breaks_ties_by_number():
    index = index_of([Content("red mug")] * 6 + [Content("fork")])
    assert_array_equal(index.nearest(1, np.arange(7) != 2, 3)[0], [0, 3, 4])


@pytest.mark.parametrize("by", ["terms", "vectors"])
def test_a_large_catalogue_is_searched_through_candidates(by, monkeypatch):
    monkeypatch.setattr(index_module, "EXACT_SEARCH_ITEMS", 10)
    monkeypatch.setattr(index_module, "_TERM_CANDIDATES", 30)
    monkeypatch.setattr(index_module, "_VECTOR_CANDIDATES", 30)
    chance = np.random.default_rng(0)
    centres = chance.normal(size=(100, 32))

    def member(family):
        if by == "terms":
            return Content(f"common family{family}", categories=[f"c{family % 2}"])
        return Content(vector=centres[family] + chance.normal(0, 0.2, 32))

    index = index_of([member(item // 5) for item in range(500)])
    index.put([(500, member(7))])
    among = np.arange(501) != 36
    assert set(index.nearest(500, among, 4)[0]) == {35, 37, 38, 39}
    assert set(index.nearest(35, among, 4)[0]) == {37, 38, 39, 500}
