from urllib.parse import quote

import msgspec
import pytest

from stream_recs import SettingsError
from stream_recs.api.events import LogFile
from stream_recs.api.settings import Settings
from stream_recs.server.access import Access
from tests.support.logs import rate
from tests.support.processes import Server

KEYS = {"api_key": "all", "events_key": "send", "browser_key": "page"}
FILE = quote(msgspec.json.encode(LogFile("1", 2, False, False, "2", (), "3", "4")))
ANYONE = {None, "wrong", *KEYS.values()}
WHO_MAY = {
    ("POST", "/v1/events"): {"all", "send"},
    ("POST", f"/v1/rows?file={FILE}"): {"all"},
    ("GET", "/v1/recommend?strategy=popular"): {"all", "page"},
    ("GET", "/v1/recommend?strategy=popular&user=amy"): {"all"},
    ("GET", "/v1/recommend?%75ser=amy"): {"all"},
    ("POST", "/v1/recommend"): {"all", "page"},
    ("POST", "/v1/recommend?user=amy"): {"all"},
    ("GET", "/v1/similar?item=x"): {"all", "page"},
    ("GET", "/v1/similar?item=x&user=amy"): {"all"},
    ("POST", "/v1/similar?item=x"): {"all", "page"},
    ("GET", "/v1/why?about=x"): {"all"},
    ("POST", "/v1/why?about=x"): {"all"},
    ("DELETE", "/v1/items?item=x"): {"all"},
    ("PUT", "/v1/placements"): {"all"},
    ("GET", "/v1/placements"): {"all"},
    ("DELETE", "/v1/placements?name=x"): {"all"},
    ("GET", "/v1/neighbours?user=amy"): {"all"},
    ("GET", "/v1/predict?user=amy&item=x"): {"all"},
    ("GET", "/v1/pair?item=x&other=y"): {"all"},
    ("GET", "/v1/user?user=amy"): {"all"},
    ("POST", "/v1/lists"): {"all", "page"},
    ("GET", "/client.js"): ANYONE,
    ("GET", "/v1/report"): {"all"},
    ("GET", "/v1/stats"): {"all"},
    ("GET", "/v1/export?user=amy"): {"all"},
    ("DELETE", "/v1/user?user=amy"): {"all"},
    ("POST", "/v1/merge"): {"all"},
    ("PUT", "/v1/items"): {"all"},
    ("GET", "/v1/items"): {"all"},
    ("GET", "/v1/overview"): {"all"},
    ("GET", "/metrics"): {"all"},
    ("GET", "/"): ANYONE,
    ("GET", "/healthz"): ANYONE,
    ("GET", "/readyz"): ANYONE,
    ("GET", "/docs"): ANYONE,
}
BODIES = {"/v1/lists": b'{"lists": [{}]}', "/v1/merge": b'{"from": "guest", "into": "amy"}'}


def test_every_call_against_every_key(store):
    with Server(**store, **KEYS) as server:
        documented = server.get("/openapi.json")[1]["paths"]
        tried = {(method.lower(), path.partition("?")[0]) for method, path in WHO_MAY}
        assert documented
        assert {(method, path) for path in documented for method in documented[path]} <= tried
        for (method, path), allowed in WHO_MAY.items():
            for key in ANYONE:
                reply, _ = server.request(
                    method, path, BODIES.get(path), {"Authorization": f"Bearer {key}"} if key else {}
                )
                assert reply.status == (200 if key in allowed else 403 if key in KEYS.values() else 401), (path, key)
        assert server.call("POST", "/v1/recommend", {"user": "amy"}, {"Authorization": "Bearer page"})[0] == 403


def test_other_websites_are_kept_out_unless_allowed(store):
    with Server(**store, allowed_origins="https://shop.example") as server:
        assert server.post(rate("amy", "x", 3), {"Origin": "https://other.example"})[0] == 403
        assert server.get("/v1/stats", {"Host": "other.example"})[0] == 403
        assert server.get("/v1/stats", {"Origin": server.url})[1]["events"] == 0
        reply, _ = server.request("GET", "/v1/recommend", None, {"Origin": "https://shop.example"})
        assert (reply.status, reply.getheader("Access-Control-Allow-Origin")) == (200, "https://shop.example")


@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"host": ""}, {"events_key": "send"}, {"api_key": "same", "browser_key": "same"}]
)
def test_unsafe_settings_are_refused(settings):
    with pytest.raises(SettingsError, match=r"API.KEY|must differ"):
        Access(Settings(**settings))
