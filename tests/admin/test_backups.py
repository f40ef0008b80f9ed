import json
import stat
import zipfile

import pytest

from stream_recs import BackupError, Recommender, StoreError
from stream_recs.admin.backups import restore
from stream_recs.api.outcomes import Tally
from tests.read.test_auto import weights
from tests.support.logs import counts, pair_table, rate, simulated, write_csv
from tests.support.processes import run
from tests.support.reference import Reference

LOG = simulated(600)


@pytest.fixture
def site(recs, tmp_path):
    recs.replay(write_csv(tmp_path / "log.csv", LOG))
    recs.ingest([rate("guest", "i1", 5, id="e-1"), rate("gone", "i1", 1)])
    recs.merge("guest", "amy")
    recs.forget("gone")
    recs.put_items([{"item": "i1", "title": "One", "data": {"a": [1]}}, {"item": "i2", "available": False}])
    recs.backup(tmp_path / "copy")
    return recs


@pytest.mark.parametrize("new_shards", [1, 2])
def test_all_of_it_moves_to_an_embedded_store_with_any_shards(shards, site, tmp_path, new_shards):
    assert stat.S_IMODE((tmp_path / "copy").stat().st_mode) == 0o600
    assert run("restore", "copy", "--shards", new_shards, data="moved").returncode == 0
    with Recommender.open(data="moved") as moved:
        assert len(moved.namespace().shards) == new_shards
        assert (counts(moved), pair_table(moved), moved.export("guest").items) == (
            counts(site),
            pair_table(site),
            site.export("amy").items,
        )
        popular = site.recommend(strategy="popular")
        assert len(popular) == 10 and moved.recommend(strategy="popular", max_age="100y") == popular
        if shards == new_shards:
            assert moved.stats().lessons == site.stats().lessons > 0 and weights(moved) == weights(site)
        assert moved.replay("log.csv") == Tally(duplicates=600)
        receipt = moved.ingest([rate("guest", "i1", 5, id="e-1"), rate("gone", "i1", 1, time=LOG[0]["time"])])
        assert (receipt.duplicates, receipt.ignored) == (1, 1)
        assert moved.verify().ok


def test_restoring_over_data_needs_a_flag_and_keeps_later_erasures(shards, store, site):
    before = counts(site)
    site.ingest(rate("later", "x", 3))
    site.forget("u1")
    done = run("restore", "copy", **store)
    assert (done.returncode, "--overwrite" in done.stderr, site.stats().events) == (1, True, before.events + 1)
    assert run("restore", "copy", "--overwrite", **store).returncode == 0
    assert (site.user("later").items, site.user("u1").items, site.stats().users) == ([], [], before.users - 1)
    assert site.ingest(rate("u1", "x", 3, time=LOG[0]["time"])).ignored == 1
    assert site.verify().ok


def test_a_damaged_backup_changes_nothing(site, tmp_path):
    whole, before = (tmp_path / "copy").read_bytes(), site.stats()
    with zipfile.ZipFile(tmp_path / "copy") as zipped:
        middles = [part.header_offset + 30 + len(part.filename) + part.compress_size // 2 for part in zipped.infolist()]
    flipped = (whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in middles)
    for damaged in (b"", b"user,item\n", whole[:-30], whole[: len(whole) // 2], *flipped):
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(BackupError, match="Nothing was changed"):
            site.restore("damaged", overwrite=True)
    with zipfile.ZipFile(tmp_path / "future", "w") as zipped:
        zipped.writestr("format", "99")
    with pytest.raises(BackupError, match="has format 99"):
        site.restore("future", overwrite=True)
    assert site.stats() == before


def test_a_backup_replaces_only_a_backup_and_only_when_it_is_whole(site, tmp_path):
    def die(*_):
        raise KeyboardInterrupt

    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(BackupError, match="is not a backup"):
        site.backup("log.csv")
    with pytest.raises(KeyboardInterrupt):
        site.backup("copy", die)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert site.ingest(rate("amy", "x", 3)).accepted == 1


@pytest.mark.parametrize("step", ["_people", "_put", "_put_state", "compact_so_far"])
def test_a_restore_that_died_is_refused_to_others_and_can_be_run_again(shards, store, site, monkeypatch, step):
    site.forget("u1")
    expected = pair_table(site)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(restore, step, lambda *_: 1 / 0)
        site.restore("copy", overwrite=True)
    with Recommender.open(**store) as other:
        for call in (other.stats, lambda: other.ingest(rate("amy", "x", 3))):
            with pytest.raises(StoreError, match="restore"):
                call()
        other.restore("copy", overwrite=True)
        assert (pair_table(other), other.user("u1").items) == (expected, [])


def test_namespaces_are_apart_listed_and_dropped():
    with Recommender.open(namespace="books", shards=2) as books, Recommender.open(namespace="music") as music:
        books.ingest(simulated(100))
        books.forget("u1")
        music.ingest(LOG)
        assert json.loads(run("namespaces", "--json").stdout) == {"namespaces": ["books", "music"]}
        assert (run("drop", "books").returncode, run("drop", "boks", "--yes").returncode) == (2, 1)
        assert run("drop", "books", "--yes").returncode == 0
        assert music.namespace().connection.scan("*books*") == set()
        Reference(LOG).assert_matches(music)
