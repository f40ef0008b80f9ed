"""`auto` on each occasion, and lists that must not look wrong at a glance. All events are simulated."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

from stream_recs import Recommender
from stream_recs.api.queries import ListQuery
from stream_recs.read import taste
from stream_recs.read.history import UserFeatures, features_of
from stream_recs.read.readiness import renewal, warm_up
from stream_recs.read.stages.profile import load_context
from tests.read.test_auto import names, stream
from tests.support.logs import START, write_csv

HOUR, DAY = 3600, 86_400
END = START + 60 * DAY
DEPARTMENTS, SHELF = 8, 40


def event(user, item, kind, when=None, **more):
    return {"user": user, "item": item, "type": kind, "time": when, **more}


def orders(count=900, customers=250):
    """Each customer shops in two departments, and all lines of an order have one time."""
    chance, events = random.Random(0), []
    for at in range(count):
        customer = chance.randrange(customers)
        department = chance.choice([customer % DEPARTMENTS, customer // DEPARTMENTS % DEPARTMENTS])
        items = {int(SHELF * chance.random() ** 1.5) for _ in range(8)}
        when = START + (END - START) * (at + 1) // count
        events += [event(f"c{customer}", f"d{department}-{item}", "purchase", when) for item in sorted(items)]
    return events


@pytest.fixture(scope="module")
def shop(redis_server):
    with Recommender.open(redis=redis_server.url, namespace="occasions") as recs:
        stream(recs, orders(), 500)
        yield recs
        recs.drop()


def regular(days_ago=7):
    """Three orders of twelve lines in the first department."""
    return [event("guest", f"d0-{item}", "purchase", END - (days_ago + item % 3) * DAY) for item in range(0, 18)]


def overlap(one, other):
    return len(set(names(one)) & set(names(other))) / len(one)


def test_the_occasions(shop, open_new, tmp_path):
    def features(recs, **options):
        return UserFeatures(*features_of(load_context(recs.reader().view, ListQuery(**options))))

    assert features(shop, events=regular()).back > 0.99
    assert features(shop, events=regular(days_ago=0)).visit > 0.8
    with open_new() as recs:
        recs.replay(write_csv(tmp_path / "log.csv", [one | {"time": None, "type": "play"} for one in orders(20)]))
        user = orders(20)[0]["user"]
        assert features(recs, user=user).undated == 1
        recs.ingest(event(user, "d1-1", "play"))
        assert 0.4 < features(recs, user=user).visit < 0.6


def test_the_lines_of_an_old_order_have_no_order(shop):
    listed = shop.recommend(events=regular())
    assert all(item.startswith("d0") for item in names(listed))
    assert names(shop.recommend(events=random.Random(0).sample(regular(), 18))) == names(listed)


def test_undated_rows_have_no_order(open_new, tmp_path):
    log, lists = [one | {"time": None, "type": "play"} for one in orders(400)], []
    for rows in (log, sorted(log, key=lambda one: one["item"])):
        with open_new() as recs:
            recs.replay(write_csv(tmp_path / "log.csv", rows))
            lists.append([recs.recommend(f"c{at}") for at in range(60)])
            assert recs.verify().ok and recs.stats().lessons > 20
    assert np.mean(list(map(overlap, *lists))) > 0.85


def test_a_glance_hardly_moves_a_regulars_list_and_three_clicks_turn_it(shop):
    glance = event("guest", "d5-1", "click", END, seconds=1)
    assert overlap(shop.recommend(events=regular()), shop.recommend(events=[*regular(), glance])) >= 0.6
    clicks = [event("guest", f"d5-{item}", "click", END + item) for item in range(3)]
    assert sum(item.startswith("d5") for item in names(shop.recommend(events=regular() + clicks))) >= 5


def test_several_skips_of_one_kind_move_the_list(shop):
    plays = [event("guest", f"d{kind}-{item}", "play", END - DAY) for kind in (1, 2) for item in range(4)]
    before = Counter(item[:2] for item in names(shop.recommend(events=plays)))
    ((leader, count),) = before.most_common(1)
    skips = [event("guest", f"{leader}-{item}", "skip", END + item) for item in range(4, 8)]
    after = Counter(item[:2] for item in names(shop.recommend(events=plays + skips)))
    assert count >= 5
    assert after[leader] <= count / 3


def test_taste_comes_from_the_whole_profile(shop):
    """The last 30 items are all of other departments."""
    old = [event("guest", f"d0-{item}", "purchase", END - 9 * DAY) for item in range(1, 30)]
    recent = [
        event("guest", f"d{kind}-{item}", "click", END - 8 * DAY) for kind in (3, 4, 5, 6) for item in range(32, 40)
    ]
    ranks = [
        names(shop.recommend(events=one, exclude=[f"d0-{at}" for at in range(1, 30)], n=400))
        for one in (recent, old + recent)
    ]
    assert ranks[1].index("d0-0") < ranks[0].index("d0-0") / 2


@pytest.mark.parametrize("long_rows", [4096, 100], ids=["a small catalogue", "a large one"])
def test_the_weights_of_taste_are_a_ridge_regression(shards, recs, monkeypatch, long_rows):
    monkeypatch.setattr("stream_recs.store.views.view.LONG", long_rows)
    monkeypatch.setattr(taste, "NEIGHBOURS", 400)
    recs.ingest(log := orders(300))
    (view := recs.reader().view).refresh()
    has = np.zeros((250, len(view.items)))
    for one in log:
        has[int(one["user"][1:]), view.items.numbers[one["item"]]] = 1
    item = view.items.numbers["d2-0"]
    others = [other for other in np.flatnonzero((has[:, item] @ has > 0) & (has.sum(axis=0) >= 3)) if other != item]
    ridge = np.diag(20 + 0.8 * has[:, others].sum(axis=0))
    expected = np.linalg.solve(has[:, others].T @ has[:, others] + ridge, has[:, others].T @ has[:, item])
    near = taste.neighbourhoods(view, np.array([item]))
    found = np.bincount(near.items[0], near.weights[0], len(view.items))
    assert len(others) > 30 and found[others] == pytest.approx(expected, abs=1e-5)
    assert np.count_nonzero(found) == len(others)


def test_taste_is_renewed_in_steps_before_it_runs_out_and_never_across_an_erasure(shards, recs):
    def weights(reader):
        near = taste.neighbourhoods(reader.view, reader.view.numbers_of(["d2-0"]))
        return {
            reader.view.items.names[item]: weight
            for item, weight in zip(*near.items, *near.weights, strict=False)
            if weight
        }

    def exact():
        (fresh := recs.reader()).view.refresh()
        return pytest.approx(weights(fresh), abs=1e-6)

    recs.ingest(orders(2000))
    server, seconds = recs.reader(), 0
    server.view.clock = lambda: seconds
    warm_up(server)
    assert weights(server) == exact()
    seconds = 1000  # nothing has happened, so nothing is due
    assert not list(renewal(server))

    recs.ingest(event(f"new-{at}", item, "purchase", END) for at in range(5) for item in ("d2-0", "d2-1"))
    seconds += 45
    server.view.refresh()
    before = weights(server)
    for _ in renewal(server):
        assert weights(server) == before
    assert weights(server) == exact() != before

    recs.ingest(event("new-0", "d2-2", "purchase", END))
    seconds += 45
    steps = renewal(server)
    assert all(itertools.islice(steps, 12))
    recs.forget("new-1")
    assert not list(steps)
    assert weights(server) == exact()


def test_an_erased_users_share_leaves_at_once(recs, open_new):
    log = orders(2000)
    with open_new() as without:
        for store, events in (recs, log), (without, [one for one in log if one["user"] != "c0"]):
            store.ingest(events)
        recs.recommend("c8")
        recs.forget("c0")
        listed, expected = recs.recommend("c8"), without.recommend("c8")
    assert [entry.score for entry in listed] == pytest.approx([entry.score for entry in expected], abs=1e-4)


def test_what_everyone_disliked_ranks_below_an_untried_item(recs):
    recs.ingest(event(user, item, kind) for user in range(30) for item, kind in [("hit", "play"), ("flop", "dislike")])
    recs.ingest([event("new", "hit", "play")])
    recs.put_items({"item": "untried"})
    assert names(recs.recommend("new")) == ["untried", "flop"]
    assert names(recs.recommend("stranger")) == ["hit", "untried", "flop"]


@pytest.mark.parametrize("options", [{"seen_types": ["purchase"]}, {"seen_within": "1d"}])
def test_a_disliked_item_is_never_listed_unless_asked_for(shop, options):
    visit = [*regular(), event("guest", "d0-20", "dislike", END), event("guest", "d0-21", "click", END)]
    listed = names(shop.recommend(events=visit, n=400, **options))
    assert "d0-21" in listed and "d0-20" not in listed
    assert "d0-20" in names(shop.recommend(events=visit, n=400, include_seen=True))
    assert names(shop.recommend(events=visit, candidates=["d0-20"], **options)) == ["d0-20"]


def test_a_word_that_was_taken_back_is_not_seen(shop):
    visit = [event("guest", "d0-0", "dislike", END), event("guest", "d0-0", "clear", END + 1)]
    assert "d0-0" in names(shop.recommend(events=visit, n=400))


def test_what_nearly_everyone_has_or_nobody_can_buy_explains_nothing(recs):
    log = orders(300)
    recs.ingest(log + [one | {"item": "postage"} for one in log])
    recs.put_items({"item": "d0-1", "available": False})
    listed = recs.recommend(items=["d0-0", "d0-1", "postage"], explain=True)
    assert {reason.item for entry in listed for reason in entry.explanation} - {None} == {"d0-0"}


def test_a_long_history_is_explained_by_the_users_items_and_not_by_what_all_candidates_share(shop):
    history = [event("guest", f"d0-{item}", "purchase", END - 50 * DAY) for item in range(25)]
    listed = shop.recommend(events=history, explain=True)
    assert all(entry.explanation[0].item for entry in listed)


def test_lists_outlast_the_gap_between_an_old_export_and_the_first_live_users(recs):
    stream(recs, orders(), 2000)
    before = share_in_own_departments(recs)
    recs.ingest(event(f"live-{at}", f"d{at % DEPARTMENTS}-{SHELF - 1 - at % 3}", "click") for at in range(16))
    assert share_in_own_departments(recs) > before - 0.05 > 0.85


def share_in_own_departments(recs):
    own = {at: (f"d{at % DEPARTMENTS}", f"d{at // DEPARTMENTS}") for at in range(30)}
    return np.mean([item.startswith(own[at]) for at in own for item in names(recs.recommend(f"c{at}"))])
