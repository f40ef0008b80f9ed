"""As much of the deployment as can be tried with no container engine."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from stream_recs.store.connection.embedded import find_server
from tests.support.kafka import Broker
from tests.support.logs import rate
from tests.support.processes import COMMAND, Client, RedisServer, Server, environment, free_port, wait_until

ROOT = Path(__file__).parent.parent
SECRETS = {"STREAM_RECS_API_KEY": "a-test-key", "REDIS_PASSWORD": "atestpassword"}


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


@pytest.mark.slow
def test_the_compose_files_own_commands_work_as_local_processes(tmp_path):
    text = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda match: SECRETS[match[1]], (ROOT / "docker-compose.yml").read_text())
    services, redis_port = yaml.safe_load(text)["services"], free_port()
    with Broker() as broker, ExitStack() as running:

        def start(name, program, *more):
            """Only addresses and paths are replaced. Returns the service's port once its own check passes."""
            service, port = services[name], free_port()
            local = {"kafka:19092": broker.address, "@redis:": "@127.0.0.1:", "0.0.0.0": "127.0.0.1"}
            local |= {"6379": str(redis_port), "8000": str(port), "/etc/redis": str(ROOT / "deploy")}

            def here(word):
                return re.sub("|".join(map(re.escape, local)), lambda match: local[match[0]], word)

            variables = environment(kafka_session_seconds=2) | {
                key: here(value) for key, value in service["environment"].items()
            }
            command = [*program, *map(here, service["command"][name == "redis" :]), *more]
            running.enter_context(process := subprocess.Popen(command, env=variables, cwd=tmp_path))
            running.callback(process.terminate)
            kind, *check = map(here, service["healthcheck"]["test"])
            check = ["sh", "-c", *check] if kind == "CMD-SHELL" else [sys.executable, *check[1:]]
            if name != "redis" or shutil.which("redis-cli"):
                wait_until(lambda: subprocess.run(check, env=variables, capture_output=True).returncode == 0, 60)
            return port

        redis = find_server("redis-server") or find_server("valkey-server")
        start("redis", [redis], "--bind", "127.0.0.1", "--port", str(redis_port))
        for _ in range(3):
            start("worker", COMMAND)
        server, key = Client(start("serve", COMMAND)), {"Authorization": f"Bearer {SECRETS['STREAM_RECS_API_KEY']}"}

        assert server.post(rate("amy", "x", 3))[0] == 401
        assert server.post([rate(user, item, 3) for user in range(30) for item in "xy"], key)[0] == 202
        wait_until(lambda: server.get("/v1/pair", key, item="x", other="y")[1]["count"] == 30, 40)
    assert list(tmp_path.glob("appendonlydir/*.aof"))


def test_compose_accepts_the_file_and_has_no_default_secret(tmp_path):
    (tmp_path / "empty").touch()
    command = [
        tool("docker-compose"),
        "--file",
        ROOT / "docker-compose.yml",
        "--env-file",
        tmp_path / "empty",
        "config",
    ]
    services = yaml.safe_load(subprocess.check_output(command, env=SECRETS))["services"]
    assert all("healthcheck" in service for service in services.values())
    assert not {"ports", "container_name"} & set(services["worker"])  # either would stop --scale
    for secret in SECRETS:
        done = subprocess.run(command, env=SECRETS | {secret: ""}, capture_output=True, text=True)
        assert done.returncode
        assert secret in done.stderr


def test_the_manifests_follow_the_kubernetes_schema():
    documents = [one for path in (ROOT / "deploy/kubernetes").iterdir() for one in yaml.safe_load_all(path.read_text())]
    assert len(documents) == 5
    for document in documents:
        kubernetes_validate.validate(document, "1.31", strict=True)


def test_kustomize_builds_them():
    built = subprocess.check_output([tool("kubectl"), "kustomize", ROOT / "deploy"], text=True)
    assert built.count("image: registry.example.com/stream-recs:") == 2
    assert "appendfsync always" in built


def redis_containers():
    """The image and the memory limit, in Compose and in Kubernetes."""
    service = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["redis"]
    stateful_set = next(yaml.safe_load_all((ROOT / "deploy/kubernetes/redis.yaml").read_text()))
    [container] = stateful_set["spec"]["template"]["spec"]["containers"]
    return [(service["image"], service["mem_limit"]), (container["image"], container["resources"]["limits"]["memory"])]


def test_redis_has_a_memory_limit_that_its_container_has_room_for(tmp_path):
    with (
        RedisServer(tmp_path, "--include", str(ROOT / "deploy/redis.conf")) as redis,
        Server(redis=redis.url) as server,
    ):
        metrics = server.request("GET", "/metrics")[1].decode()
    maxmemory = float(re.search(r"^stream_recs_redis_max_memory_bytes\S* (\S+)", metrics, re.M)[1])
    for _, limit in redis_containers():
        gibibytes = int(re.fullmatch(r"(\d+)(g|Gi)", limit)[1])
        assert 0 < 2 * maxmemory <= gibibytes << 30


def test_the_redis_image_has_the_fix_for_cve_2025_49844():
    first_fixed = {"7.2": 11, "7.4": 6, "8.0": 4, "8.2": 2}
    for image, _ in redis_containers():
        series, patch = re.fullmatch(r"redis:(\d+\.\d+)\.(\d+)-alpine", image).groups()
        assert int(patch) >= first_fixed[series]
