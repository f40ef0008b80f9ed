"""Merging, erasing and expiring leave exactly what a fresh replay of the rest would."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_recs import InputError, Recommender, StoreError
from stream_recs.api import times
from stream_recs.api.outcomes import Tally
from stream_recs.model.profiles import key_of_user
from stream_recs.model.tables import Table
from stream_recs.store.upkeep.compaction import compact
from stream_recs.write.transaction import Transaction
from tests.support.logs import START, pair_table, rate, simulated, write_csv
from tests.support.processes import RedisServer, Server, run
from tests.support.reference import Reference

DAY = 86_400
users = st.sampled_from(["amy", "ben", "g1", "g2", "g3"])
kinds = st.sampled_from(["click", "play", "purchase", "save", "like", "skip"])
steps = st.one_of(
    st.tuples(
        st.just("events"),
        st.lists(st.tuples(users, st.sampled_from("abcd"), kinds, st.integers(0, 9), st.booleans()), max_size=8),
    ),
    st.tuples(st.just("merge"), users, users),
    st.tuples(st.just("forget"), users),
    st.tuples(st.just("expire"), st.integers(0, 9)),
    st.tuples(st.sampled_from(["rebuild", "restore"])),
)


class Model:
    """Keeps every event that should remain, under the user that it should belong to."""

    def __init__(self):
        self.events, self.into, self.erased = [], {}, set()

    def chain(self, user):
        return [user, *self.chain(self.into[user])] if user in self.into else [user]

    def add(self, event):
        if not self.erased & set(self.chain(event["user"])):  # all of these events are from before any erasure
            self.events.append(event | {"user": self.chain(event["user"])[-1]})

    def merge(self, guest, into):
        account = self.chain(into)[-1]
        if guest in self.chain(into)[1:] or (guest in self.into and self.chain(guest)[-1] != account):
            return False
        if guest not in self.into and guest != account:
            self.into[guest], events, self.events = account, self.events, []
            for event in events:
                self.add(event)
        return True

    def forget(self, user):
        gone = {
            name for name in (user, *self.into, *self.into.values()) if self.chain(name)[-1] == self.chain(user)[-1]
        }
        self.events = [event for event in self.events if event["user"] not in gone]
        self.into, self.erased = (
            {name: into for name, into in self.into.items() if name not in gone},
            self.erased | gone,
        )

    def expire(self, before):
        kept = {(event["user"], event["item"]) for event in self.events if event["time"] >= before}
        self.events = [event for event in self.events if (event["user"], event["item"]) in kept]


@pytest.mark.slow
@given(st.lists(steps, min_size=3, max_size=12))
@settings(max_examples=50)
def test_any_mix_equals_a_fresh_replay_of_what_should_remain(open_new, shards, tmp_path, steps):
    model, now, tick = Model(), times.now() // times.SECOND, itertools.count()
    with open_new(shards=shards, ratings={"window": 3}) as recs:
        for kind, *arguments in steps:
            if kind == "events":
                events = [
                    {
                        "user": user,
                        "item": item,
                        "type": what,
                        "gift": gift,
                        "time": now - (50 * age + 1) * DAY + next(tick),
                    }
                    for user, item, what, age, gift in arguments[0]
                ]
                recs.ingest(events)
                for event in events:
                    model.add(event)
            elif kind == "merge" and not model.merge(*arguments):
                with pytest.raises(InputError, match="merged"):
                    recs.merge(*arguments)
            elif kind == "merge":
                recs.merge(*arguments)
            elif kind == "forget":
                recs.forget(*arguments), model.forget(*arguments)
            elif kind == "expire":
                recs.expire(f"{50 * arguments[0] + 25}d"), model.expire(now - (50 * arguments[0] + 25) * DAY)
            elif kind == "rebuild":
                recs.rebuild()
            else:
                recs.backup(tmp_path / "copy"), recs.restore(tmp_path / "copy", overwrite=True)
        reference = Reference(model.events, 3)
        assert pair_table(recs) == {pair: (count, reference.sum[pair]) for pair, count in reference.count.items()}
        reference.assert_matches(recs)
        assert recs.verify().ok and recs.stats().users == len(reference.ratings)
        for guest in model.into:
            assert recs.user(guest) == recs.user(model.chain(guest)[-1])


def test_an_id_counts_once_across_a_merge(shards, recs):
    play = {"item": "x", "type": "play", "id": "e-1"}
    recs.ingest(play | {"user": "guest"})
    recs.merge("guest", "amy")
    assert recs.ingest([play | {"user": "guest"}, play | {"user": "amy"}]).duplicates == 2
    assert recs.user("amy").items[0].evidence["plays"] == 1


@pytest.fixture
def dying(monkeypatch):
    """Lets some commits through, and stops the process at the next."""

    def after(commits):
        left, commit = itertools.count(commits, -1), Transaction.commit

        def unless_dead(*arguments, **options):
            if not next(left):
                raise KeyboardInterrupt
            commit(*arguments, **options)

        monkeypatch.setattr(Transaction, "commit", unless_dead)
        return pytest.raises(KeyboardInterrupt)

    return after


@pytest.mark.parametrize("commits", range(4))
def test_a_merge_that_was_cut_short_is_finished_by_repeating_it(shards, recs, dying, commits):
    log = simulated(80, users=3)
    recs.ingest(log[:40])
    with dying(commits):
        recs.merge("u0", "u1")
    recs.ingest(log[40:])
    recs.merge("u1", "u2")
    recs.merge("u0", "u1")
    Reference([event | {"user": "u2"} for event in log]).assert_matches(recs)
    assert recs.stats().users == 1


@pytest.mark.parametrize("commits", range(1, 5))
def test_a_merged_guests_rows_count_once_when_a_replay_dies(shards, recs, tmp_path, dying, commits):
    log = simulated(700, users=4)
    recs.merge("u0", "u1")
    with dying(commits):
        recs.replay(write_csv(tmp_path / "log.csv", log))
    recs.replay("log.csv")
    Reference([event | {"user": event["user"].replace("u0", "u1")} for event in log]).assert_matches(recs)
    assert recs.stats().events == 700


def test_merging_while_the_guest_is_writing(shards, store, recs):
    def play(_):
        with Recommender.open(**store) as own:
            for _ in range(40):
                own.ingest({"user": "guest", "item": "x", "type": "play"})

    with ThreadPoolExecutor(2) as pool:
        playing = pool.map(play, range(2))
        while recs.stats().events < 10:
            pass
        recs.merge("guest", "amy")
        list(playing)
    assert (recs.user("amy").items[0].evidence["plays"], recs.stats().users) == (80, 1)


def contents(client, namespace):
    read = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": client.xrange,
    }
    return {key.decode(): read[client.type(key)](key) for key in client.keys(f"*{namespace}*")}


def test_after_an_erasure_no_key_holds_the_id_or_the_share(shards, store, recs, redis_server):
    recs.ingest(simulated(300))
    own = [rate("secret-amy", "only-hers", 5, id="x"), rate("secret-amy", "i1", 2), rate("secret-guest", "i2", 4)]
    for event in own:
        recs.ingest(event)
        for shard in recs.namespace().shards:
            compact(shard)
    recs.merge("secret-guest", "secret-amy")
    assert "secret-amy" in [one.user for one in recs.neighbours("u1", n=100, negative=True).neighbours]
    shard = recs.namespace().shards[recs.namespace().shard_index_of(key_of_user("secret-amy"))]
    shard.load()
    her_row = f"{shard.keys.table(0, Table.PAIRS)}:{shard.items.numbers['only-hers']}"
    before = contents(redis_server.client, store["namespace"])
    assert "secret-amy" in repr(before) and her_row in before
    assert any(before.get(one.keys.journal) for one in recs.namespace().shards)
    recs.forget("secret-amy")

    stored = contents(redis_server.client, store["namespace"])
    assert "secret" not in repr(stored) and key_of_user("secret-amy") not in repr(list(stored.values()))
    assert not any(stored.get(one.keys.journal) for one in recs.namespace().shards)
    assert her_row not in stored
    assert len(recs.neighbours("u1", n=100, negative=True).neighbours) == 19
    assert "only-hers" not in [entry.item for entry in recs.recommend("u1", n=100)]
    Reference(simulated(300)).assert_matches(recs)


def test_old_events_do_not_bring_an_erased_user_back_and_new_ones_start_afresh(recs, tmp_path):
    recs.ingest(rate("amy", "a", 5))
    recs.forget("amy")
    assert recs.ingest([rate("amy", "a", 5, time=START), rate("amy", "b", 1)]).ignored == 1
    assert recs.replay(
        write_csv(tmp_path / "log.csv", [rate("amy", "c", 5), rate("amy", "d", 5, time=START)])
    ) == Tally(ignored=2)
    assert [entry.item for entry in recs.user("amy").items] == ["b"]


def test_erasing_and_expiring_work_in_a_full_redis(tmp_path):
    log = simulated(200)
    with RedisServer(tmp_path) as server, Recommender.open(redis=server.url) as recs:
        recs.ingest(log)
        server.client.config_set("maxmemory", 1)
        recs.forget("u1")
        Reference([event for event in log if event["user"] != "u1"]).assert_matches(recs)
        assert recs.expire("1d") > 100 and recs.stats().users == 0
        with pytest.raises(StoreError, match="is full"):
            recs.ingest(log)


def test_over_http_and_the_command_line(store, recs):
    recs.ingest([rate("g/1", "a", 4, time=START, id=1), {"user": "g/2", "item": "b", "type": "play", "quantity": 3}])
    with Server(**store) as server:
        assert server.call("POST", "/v1/merge", {"from": "g/1", "into": 7}) == (200, {"ok": True})
        assert server.call("POST", "/v1/merge", {"from": 7, "into": "g/1"})[0] == 400
        assert server.call("POST", "/v1/merge", {"into": 7}) == (400, {"error": "from: is missing"})
        assert run("merge", "g/2", 7, **store).returncode == 0
        held = server.get("/v1/export", user="g/1")[1]
        assert held == json.loads(run("export", "g/1", **store).stdout)
        assert (held["account"], held["guests"], held["event_ids"]) == ("7", ["g/1", "g/2"], 1)
        assert [(fact["item"], fact["kind"], fact["amount"]) for fact in held["facts"]] == [
            ("a", "rate", 4),
            ("b", "play", 3),
        ]
        assert json.loads(run("expire", "--older-than", "1y", "--json", **store).stdout) == {"removed": 1}
        assert server.call("DELETE", "/v1/user?user=7") == (200, {"ok": True, "found": True})
        assert server.get("/v1/user", user="g/2")[1] == {"items": []}
    done = run("forget", "nobody", **store)
    assert (done.returncode, done.stdout[:18]) == (0, "Nothing was erased")


def test_a_fast_clocks_retry_does_not_bring_an_erased_user_back(shards, recs):
    ahead = rate("amy", "a", 5, time=times.now() // times.SECOND + 3600)
    with_an_id = rate("amy", "b", 5, id="e-1")
    recs.ingest([ahead, with_an_id])
    recs.forget("amy")
    assert recs.ingest([ahead, with_an_id]).ignored == 2
    assert recs.ingest(rate("amy", "b", 1, id="e-2")).accepted == 1
    assert [(entry.item, entry.rating) for entry in recs.user("amy").items] == [("b", 1)]
