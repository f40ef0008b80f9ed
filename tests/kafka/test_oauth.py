"""SASL OAUTHBEARER, with a token endpoint on loopback."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stream_recs import IngestInterrupted, Publisher, SettingsError
from tests.support.kafka import Broker, Worker
from tests.support.logs import rate
from tests.worker.test_worker import applied


class Granting(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.forms.append(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.headers["Authorization"] == f"Basic {b64encode(b'shop:a%2Bb').decode()}"
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.grant if known else {"error": "invalid_client"}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Granting) as server:
        server.forms = []
        server.grant = {"access_token": "first", "expires_in": 3600}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def broker():
    with Broker("--login", "nobody:none") as running:
        running.tell("accept_tokens", "first")
        yield running


@pytest.fixture
def login(stack, endpoint):
    client = {"kafka_sasl": "OAUTHBEARER", "kafka_username": "shop", "kafka_password": "a+b"}
    return stack | client | {"kafka_token_url": f"http://127.0.0.1:{endpoint.server_port}/token"}


def test_one_token_serves_every_connection(broker, endpoint, login):
    broker.tell("accept_tokens", "first logicalCluster=lkc-1")
    with Publisher.open(**login, kafka_token_scope="kafka", kafka_sasl_extensions="logicalCluster=lkc-1") as publisher:
        assert publisher.publish(rate("amy", "x", 3)).accepted == 1
    assert endpoint.forms == [b"grant_type=client_credentials&scope=kafka"]


def test_a_worker_outlives_its_token(broker, endpoint, login, recs):
    endpoint.grant["expires_in"] = 0.2
    with Worker(**login) as worker, Publisher.open(**login) as publisher:
        publisher.publish(rate("amy", "x", 3))
        applied(recs, 1)
        endpoint.grant["access_token"] = "second"
        broker.tell("accept_tokens", "second")
        publisher.publish(rate("amy", "y", 3))
        applied(recs, 2)
    assert worker.process.returncode == 0


def test_a_refused_secret_is_named_and_not_shown(login):
    with (
        Publisher.open(**login | {"kafka_password": "hunter2"}) as publisher,
        pytest.raises(IngestInterrupted, match="kafka_token_url answered 401") as raised,
    ):
        publisher.publish(rate("amy", "x", 3))
    assert "hunter2" not in str(raised.value)


def test_a_token_file_is_read_for_each_connection(stack, tmp_path):
    path = tmp_path / "token"
    with Publisher.open(**stack, kafka_sasl="OAUTHBEARER", kafka_token_file=path) as publisher:
        with pytest.raises(IngestInterrupted, match="kafka_token_file cannot be read"):
            publisher.publish(rate("amy", "x", 3))
        path.write_text("stale\n")
        with pytest.raises(IngestInterrupted, match="TLS or SASL"):
            publisher.publish(rate("amy", "x", 3))
        path.write_text("first\n")
        assert publisher.publish(rate("amy", "x", 3)).accepted == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kafka_sasl": "OAUTHBEARER"}, "needs either kafka_token_url"),
        ({"kafka_token_file": "token"}, "needs kafka_sasl to be OAUTHBEARER"),
        ({"kafka_token_url": "http://login.example/token"}, "expected https"),
        ({"kafka_sasl_extensions": "cluster"}, "expected name=value"),
    ],
)
def test_settings_that_do_not_fit_together(stack, settings, message):
    with pytest.raises(SettingsError, match=message):
        Publisher.open(**stack, **settings)
