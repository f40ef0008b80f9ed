"""One limit on the depth of JSON, whichever way it comes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.api import decoding
from tests.support.logs import rate
from tests.support.processes import Server, run

strings = st.text('[]{}"\\é\ud800 ', max_size=6)
values = st.recursive(strings, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3))


def depth_of(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


def event_of_depth(depth):
    return rate("amy", depth, 3) | {"extra": json.loads("[" * (depth - 1) + "]" * (depth - 1))}


@given(values, st.booleans())
def test_brackets_in_strings_do_not_count(value, escaped):
    text = json.dumps([value], ensure_ascii=escaped)
    decoding.check_depth(text, depth_of([value]))
    with pytest.raises(ValueError, match="nested too deeply"):
        decoding.check_depth(text, depth_of([value]) - 1)


@pytest.mark.parametrize("indent", [None, 1], ids=["lines", "an array"])
def test_in_a_file(recs, tmp_path, indent):
    events = [event_of_depth(depth) for depth in (2, 64, 65)]
    path = tmp_path / "log.json"
    path.write_text(json.dumps(events, indent=indent) if indent else "\n".join(map(json.dumps, events)))
    tally = recs.replay(path)
    assert (tally.accepted, tally.rejected) == (2, 1)


def test_over_http_and_from_a_pipe(store):
    with Server(**store) as server:
        for wrap in (dict, lambda event: [event]):
            assert server.post(wrap(event_of_depth(64)))[0] == 200
            status, reply = server.post(wrap(event_of_depth(65)))
            assert status == 400 and "the limit is 64 levels" in reply["error"]
        lines = "\n".join(json.dumps(event_of_depth(depth)) for depth in (64, 65))
        done = run("publish", "-", "--url", server.url, stdin=lines)
    assert done.stdout.startswith("1 accepted") and "the limit is 64 levels" in done.stderr
