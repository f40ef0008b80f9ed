import json
import logging
import re
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from stream_recs.monitoring import json_logging
from tests.support.kafka import Broker, Worker
from tests.support.logs import rate, simulated
from tests.support.processes import Client, RedisServer, Server, free_port, wait_until


def samples(client):
    families = text_string_to_metric_families(client.request("GET", "/metrics")[1].decode())
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_a_server_of_several_processes_reports_them_all(store):
    with Server("serve", "--processes", "2", **store) as server:
        server.post([*simulated(50), {}])
        for _ in range(30):
            server.get("/v1/recommend", user="u1")
        server.get("/v1/recommend", n=0)
        found = samples(server)
    assert (found["stream_recs_events_total", "accepted"], found["stream_recs_events_total", "rejected"]) == (50, 1)
    assert found["stream_recs_request_seconds_count", "GET /v1/recommend"] == 31
    assert found["stream_recs_refusals_total", "GET /v1/recommend", "400"] == 1
    assert found[("stream_recs_redis_memory_bytes",)] > 0 < found[("process_resident_memory_bytes",)]
    assert (server.process.returncode, server.log) == (0, "")


def test_a_worker_reports_lag_and_the_alerts_name_real_metrics(store, recs):
    with Broker() as broker, Worker("--port", port := free_port(), **store, kafka=broker.address, topic="events"):
        broker.produce("events", simulated(50))
        wait_until(lambda: recs.stats().events == 50)
        found = samples(Client(port))
    assert found["stream_recs_lag_records", "0"] == 0 < found[("stream_recs_batch_seconds_count",)]
    assert sum(value for (name, *_), value in found.items() if name == "stream_recs_applied_offset") == 50
    assert (found[("stream_recs_worker_ready",)], found[("stream_recs_offline_partitions",)]) == (1, 0)
    rules = yaml.safe_load((Path(__file__).parents[2] / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    named = {name for rule in rules for name in re.findall(r"stream_recs_\w+", rule["expr"])}
    assert named - {name for name, *_ in found} == {"stream_recs_refusals_total", "stream_recs_request_seconds_bucket"}


def test_logs_are_json_with_no_id_or_secret(tmp_path):
    with RedisServer(tmp_path, password="hunter2") as redis, Server(redis=redis.url) as server:
        server.post(rate("secret-amy", "a", 3))
        redis.kill()
        assert server.get("/v1/recommend", user="secret-amy")[0] == 503
        assert samples(server)[("stream_recs_store_up",)] == 0
    (line,) = map(json.loads, server.log.splitlines())
    assert line["level"] == "warning" and "is unreachable" in line["message"]
    assert "secret" not in server.log and "hunter2" not in server.log


def test_an_exception_is_logged_without_what_it_quotes():
    try:
        {}["secret-amy"]
    except KeyError as error:
        record = logging.LogRecord(
            "faust", logging.ERROR, "", 0, "Crashed: %r", (error,), (KeyError, error, error.__traceback__)
        )
    line = json_logging._AsJson().format(record)
    assert json.loads(line)["error"] == "KeyError" and "secret" not in line
