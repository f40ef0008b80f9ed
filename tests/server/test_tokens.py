import base64
import hmac
import json
import time

import pytest

from stream_recs import Recommender, mint_token
from tests.server.test_access import ANYONE, BODIES, KEYS, WHO_MAY
from tests.support.logs import rate
from tests.support.processes import Server

SECRET = "a secret of at least thirty-two characters"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def signed(claims, secret=SECRET, algorithm="HS256"):
    """Made by hand from RFC 7515, as another language's library would."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = {name: value for name, value in ({"sub": "amy", "exp": time.time() + 600} | claims).items() if value}
    body = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": algorithm, "typ": "JWT"}, claims))
    signature = b"" if algorithm == "none" else hmac.digest(secret.encode(), body, f"sha{algorithm[2:]}")
    return (body + b"." + encoded(signature)).decode()


@pytest.fixture(scope="module")
def server(redis_server):
    with Server(redis=redis_server.url, token_secret=SECRET, **KEYS) as running:
        yield running


@pytest.fixture
def recs(redis_server):
    with Recommender.open(redis=redis_server.url) as opened:
        yield opened


def test_every_call_against_every_kind_of_token(server):
    bad = [
        signed({"exp": time.time() - 1}),
        signed({"exp": None}),
        signed({"sub": "undefined"}),
        signed({"sub": ["amy"]}),
        signed({"nbf": time.time() + 600}),
        signed({}, SECRET[::-1]),
        signed({}, SECRET * 2, "HS512"),
        signed({}, None, "none"),
        signed({"sub": None}),
        "é.é.é",
    ]
    for (method, path), keys in WHO_MAY.items():
        is_for_pages = path.startswith(("/v1/events", "/v1/recommend", "/v1/similar", "/v1/lists"))
        status = server.request(method, path, BODIES.get(path), bearer(mint_token(SECRET, "amy")))[0].status
        assert status == (200 if is_for_pages or keys == ANYONE else 403), path
        for token in bad:
            assert server.request(method, path, BODIES.get(path), bearer(token))[0].status == (
                200 if keys == ANYONE else 401
            )


def test_it_sends_events_only_as_its_user_and_forges_no_revenue(server, recs):
    click = {"item": "x", "type": "view"}
    forged = [
        {"user": "ben"},
        {"type": "purchase"},
        {"type": " Order Completed"},
        {"type": "refund"},
        {"time": "2020-01-01"},
    ]
    forged += [{"time": time.time() + 7200}, {"quantity": 10**6}]
    events = [click, click | {"user": 17, "time": time.time() - 60}, *(click | change for change in forged)]
    _, receipt = server.post(events, bearer(signed({"sub": 17})))
    causes = [rejection["error"].partition(":")[0] for rejection in receipt["rejected"]]
    assert (receipt["accepted"], causes) == (2, ["user", "type", "type", "type", "time", "time", "quantity"])
    assert [entry.item for entry in recs.user(17).items] == ["x"]


def test_it_asks_only_for_its_own_lists(server, recs):
    recs.ingest([rate("cleo", "a", 5), *(rate("dan", item, 5) for item in "abcd")])
    own = bearer(mint_token(SECRET, "cleo"))
    page = server.get("/v1/recommend", own, n=1)[1]
    assert page["items"][0]["item"] == recs.recommend("cleo")[0].item != "a"
    assert server.get("/v1/recommend", own, cursor=page["next"])[0] == 200
    for other in (bearer("page"), bearer(mint_token(SECRET))):
        assert server.get("/v1/recommend", other, cursor=page["next"])[0] == 400
    assert server.get("/v1/recommend", own, user="dan")[0] == server.get("/v1/recommend", own, where="1 = 1")[0] == 403
    for key in (own, bearer("page")):
        for asked in ({"user": "dan"}, {"where": "1 = 1"}):
            assert server.call("POST", "/v1/lists", {"lists": [{}, asked]}, key)[0] == 403
        assert server.call("POST", "/v1/lists", {"lists": [{"n": 500}]}, key)[0] == 400
    lists = server.call("POST", "/v1/lists", {"lists": [{"n": 1}, {"user": None, "strategy": "popular"}]}, own)[1][
        "lists"
    ]
    assert "a" not in [entry["item"] for listed in lists for entry in listed["items"]]


def test_a_users_rate_is_limited_however_many_tokens_they_have(server):
    statuses = [server.post([], bearer(mint_token(SECRET, "eager")))[0] for _ in range(400)]
    assert set(statuses[:200]) == {200} and 429 in statuses
    assert server.post([], bearer(mint_token(SECRET)))[0] == 200
