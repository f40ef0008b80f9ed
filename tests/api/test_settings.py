import pytest

from stream_recs import Recommender, SettingsError
from stream_recs.api.settings import FILE, load_settings
from tests.support.logs import simulated


def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch):
    FILE.write_text('namespace = "file"\nport = 1\ndata = "file"\n')
    monkeypatch.setenv("STREAM_RECS_NAMESPACE", "environment")
    monkeypatch.setenv("STREAM_RECS_PORT", "2")
    settings = load_settings(port=3)
    assert (settings.data, settings.namespace, settings.port) == ("file", "environment", 3)


def test_a_folder_given_by_flag_beats_a_server_in_the_environment(monkeypatch):
    monkeypatch.setenv("STREAM_RECS_REDIS", "redis://127.0.0.1")
    assert load_settings(data="here").redis is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("colour = 1", "unknown field colour"),
        ("[ratings]\nclik = 1", "ratings: .*unknown field clik"),
        ("[ratings]\nwindow = 0", "ratings: window: "),
        ("[ratings.types]\nclick = 1", "built in"),
        ("[recommend]\nn = 0", "recommend: n: "),
        ('namespace = "a}b"', "namespace: "),
        ("port = ", "line 1|end of document"),
    ],
)
def test_mistakes_in_the_file_are_named(text, cause):
    FILE.write_text(text)
    with pytest.raises(SettingsError, match=f"stream-recs.toml: .*({cause})"):
        load_settings()


def test_query_options_can_have_defaults(store):
    FILE.write_text('[recommend]\nn = 3\nstrategy = "popular"\n')
    with Recommender.open(**store) as recs:
        recs.ingest(simulated(100))
        assert (recs.recommend().strategy, len(recs.recommend()), len(recs.recommend(n=4))) == ("popular", 3, 4)
