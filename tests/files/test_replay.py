import gzip
import json
import random
import subprocess
import sys
import time

import pytest

from stream_recs import Recommender
from stream_recs.api.outcomes import Tally
from stream_recs.files.logs import replay
from tests.support.logs import counts, pair_table, simulated, write_csv
from tests.support.processes import environment
from tests.support.reference import Reference

LOG = simulated(300)


def test_again_under_any_name_or_form_it_accepts_nothing(recs, tmp_path):
    first = write_csv(tmp_path / "a.csv", LOG)
    assert recs.replay(first) == Tally(accepted=300)
    (tmp_path / "b").write_bytes(gzip.compress(first.read_bytes()))
    (tmp_path / "c").write_text("".join(json.dumps(event) + "\n" for event in LOG))
    assert recs.replay(first, tmp_path / "b", tmp_path / "c") == Tally(duplicates=900)
    Reference(LOG).assert_matches(recs)


def test_a_growing_file_gives_its_new_rows(recs, tmp_path):
    for before, size in [(0, 1), (1, 2), (2, 40), (40, 300)]:
        assert recs.replay(write_csv(tmp_path / "a.csv", LOG[:size])) == Tally(size - before, duplicates=before)
    Reference(LOG).assert_matches(recs)


def test_bad_rows_are_reported_once(recs, tmp_path):
    rows = [{"user": "amy"}, *LOG[:5], {"user": "ben"}]
    assert recs.replay(write_csv(tmp_path / "a.csv", rows)) == Tally(accepted=5, rejected=2)
    assert recs.replay(tmp_path / "a.csv") == Tally(duplicates=7)
    assert recs.replay(write_csv(tmp_path / "a.csv", [*rows, {"user": "cy"}])) == Tally(duplicates=7, rejected=1)
    assert recs.replay(tmp_path / "a.csv") == Tally(duplicates=8)
    assert recs.stats().rejected == 3


def test_a_cut_last_row_goes_in_once_it_is_whole(recs, tmp_path):
    whole = write_csv(tmp_path / "a.csv", LOG[:3]).read_text()
    (tmp_path / "a.csv").write_text(whole[:-12])
    assert recs.replay(tmp_path / "a.csv") == Tally(accepted=2, rejected=1)
    (tmp_path / "a.csv").write_text(whole)
    assert recs.replay(tmp_path / "a.csv") == Tally(accepted=1, duplicates=2)


def test_identical_rows_are_real_repeats_and_undated_ones_separate_occasions(recs, tmp_path):
    click = {"user": "amy", "item": "x", "type": "click"}
    recs.replay(write_csv(tmp_path / "a.csv", [click] * 2))
    (before,) = recs.user("amy").items
    recs.replay(write_csv(tmp_path / "a.csv", [click] * 3))
    assert recs.user("amy").items[0].evidence == {"visits": 3, "last": before.evidence["last"]}


def test_two_replays_of_one_file_may_overtake_each_other(recs, tmp_path):
    class Overtaken(replay.Watcher):
        def applying(self, path, done, total):
            if done == 200:
                assert recs.replay(path) == Tally(accepted=100, duplicates=200)

    first = replay.replay(recs.writer(), [write_csv(tmp_path / "a.csv", LOG)], replay.Reading(), Overtaken())
    assert first == Tally(accepted=200, duplicates=100)
    Reference(LOG).assert_matches(recs)


# The real command, with small steps so that a kill can fall between or inside any of them.
SMALL_STEPS = """
import sys, scipy.sparse
from unittest.mock import patch
from stream_recs.cli.main import main
from stream_recs.files.logs import order, replay
from stream_recs.store.tables import rows
patch.object(order, "_HISTORY_PER_COMMIT", 50).start()
patch.object(replay, "BULK_JOURNAL_BYTES", 100_000).start()
patch.object(rows, "_CELLS_PER_CALL", 300).start()
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.slow
def test_killed_at_random_moments_it_resumes_exactly(open_new, shards, tmp_path):
    chance, log = random.Random(0), simulated(30_000, users=200, items=100)
    chance.shuffle(log)
    command, reached = [sys.executable, "-c", SMALL_STEPS, "replay", tmp_path / "a.csv"], set()
    with Recommender.open(data=tmp_path / "store", shards=shards) as recs:
        for kill in range(12):
            write_csv(tmp_path / "a.csv", log[: 20_000 if kill < 6 else None])  # it grows, too
            before = recs.stats().events
            with subprocess.Popen(command, env=environment(data=tmp_path / "store"), stdout=subprocess.PIPE) as process:
                while recs.stats().events == before and process.poll() is None:
                    time.sleep(0.005)
                time.sleep(chance.uniform(0, 0.06))
                process.kill()
            reached.add(recs.stats().events)
        assert len(reached) > 6
        assert recs.replay(tmp_path / "a.csv") == Tally(30_000 - max(reached), duplicates=max(reached))
        assert recs.verify().ok
        with open_new() as unbroken:
            unbroken.replay(tmp_path / "a.csv")
            assert pair_table(recs) == pair_table(unbroken)
            assert counts(recs) == counts(unbroken)
