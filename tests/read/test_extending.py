"""The additions that docs/architecture.md describes work as it says, in a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stream_recs
from tests.read.test_auto import shop_events, stream, weights
from tests.support.processes import environment

PACKAGE = Path(stream_recs.__file__).parent
SIGNAL, STRATEGY, OPTION, RERANKER, FIELD = re.findall(
    r"```python\n(.*?)```", (PACKAGE.parent / "docs/architecture.md").read_text(), re.S
)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "stream_recs")


def output_of(program, **settings):
    """Runs in the folder of the copy, which Python then imports in place of the package."""
    start = "import json, msgspec, stream_recs\nrecs = stream_recs.Recommender.open()\n"
    done = subprocess.run([sys.executable, "-c", start + program], env=environment(**settings), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_a_signal_is_one_file_and_the_stored_weights_stay(copy, store, recs):
    stream(recs, shop_events(300))
    learned = weights(recs)
    (copy / "read/signals/well_rated.py").write_text(SIGNAL)
    found = output_of(
        """
from stream_recs.server.overview import overview
print(json.dumps(overview(recs.reader()).weights))
from stream_recs.cli.simulation import visits
for _, visit in zip(range(100), visits(50)):
    recs.ingest(visit)
""",
        **store,
    )
    assert found.pop("well_rated") == 0.5
    assert found == learned and recs.stats().lessons > 0
    assert weights(recs) != learned and weights(recs).keys() == learned.keys()  # without the file, it still reads them


def test_a_strategy_and_a_reranker(copy, store, recs):
    recs.ingest({"user": "ben", "item": item, "type": "rate", "value": value} for item, value in [("a", 2), ("b", 4)])
    (copy / "read/strategies/best.py").write_text(STRATEGY)
    queries = copy / "api/queries.py"
    queries.write_text(queries.read_text().replace("    n: Size = 10\n", f"    n: Size = 10\n    {OPTION}", 1))
    with (copy / "read/stages/reranking.py").open("a") as file:
        file.write(f"{RERANKER}\nRERANKERS.append(sink_lonely_items)\n")
    program = """
from stream_recs.read.strategies import STRATEGIES, best
STRATEGIES["best"] = best.STRATEGY
print(msgspec.json.encode(recs.recommend(strategy="best", explain=True, sink_lonely=True).items).decode())
"""
    listed = output_of(program, **store)
    assert [(entry["item"], entry["score"]) for entry in listed] == [("b", 3), ("a", 1)]
    assert listed[0]["explanation"] == [{"text": "well rated", "amount": 4}]


def test_an_events_field_is_one_declaration(copy, store):
    batch = copy / "api/events/batch.py"
    batch.write_text(
        batch.read_text().replace("    # The write path's own", f"    {FIELD}\n    # The write path's own")
    )
    Path("log.csv").write_text("user,item,type,ScrollDepth\namy,x,click,0.5\namy,y,click,-1\n")
    program = """
from pathlib import Path
from stream_recs.api.events import TYPES
from stream_recs.api.events.encoding import encode_lines
from stream_recs.cli.main import command_line
from stream_recs.files.logs.reader import Reading, read_logs
from stream_recs.files.logs.watcher import Watcher
from stream_recs.server.openapi import openapi
(log,) = read_logs([Path("log.csv")], TYPES, Reading(), Watcher())
print(json.dumps([
    json.loads(*encode_lines(log.events))["scrolled"],
    recs.ingest({"user": "amy", "item": "x", "type": "click", "scrolled": -1}).rejected[0].error,
    "scrolled" in openapi([])["components"]["schemas"]["Event"]["properties"],
    command_line().parse_args(["replay", "log.csv", "--scrolled", "4"]).mapping_scrolled,
]))
"""
    assert output_of(program, **store) == [0.5, "scrolled: -1 must not be negative", True, "4"]
