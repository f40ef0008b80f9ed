"""How many processes serve, and how they start."""

import fcntl
import os

import pytest

from stream_recs.monitoring.metrics import SHARED_FOLDER
from stream_recs.server import sizing
from stream_recs.server.turns import turn
from tests.support.logs import rate
from tests.support.processes import Server, run


@pytest.mark.parametrize(
    ("cores", "cpu", "memory", "expected"),
    [(2, "max 100000", "max", 2), (64, "max 100000", "max", 4), (8, "300000 100000", "max", 3), (8, "", 1 << 30, 1)],
)
def test_the_default_goes_by_cores_and_memory(monkeypatch, tmp_path, cores, cpu, memory, expected):
    (tmp_path / "cpu.max").write_text(cpu)
    (tmp_path / "memory.max").write_text(str(memory))
    monkeypatch.setattr(sizing, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 1 << 20)
    assert sizing.default_processes() == expected


def test_several_share_an_embedded_store(tmp_path):
    with Server(cwd=tmp_path, processes=2) as server:
        for at in range(10):
            assert server.post([rate("amy", at, 3)])[0] == 200
            assert len(server.get("/v1/user", user="amy")[1]["items"]) == at + 1
    assert (server.process.returncode, server.log) == (0, "")


def test_one_that_cannot_start_stops_the_server(store):
    done = run("serve", "--port", 0, "--processes", 2, **store, kafka="127.0.0.1:1", kafka_ca_file="missing.pem")
    assert done.returncode == 1 and "kafka_ca_file" in done.stderr and "Traceback" not in done.stderr


def test_they_take_turns_to_store_but_do_not_wait_for_a_stuck_one(tmp_path, monkeypatch):
    monkeypatch.setenv(SHARED_FOLDER, str(tmp_path))
    probe = os.open(tmp_path, os.O_RDONLY)
    with turn():
        with pytest.raises(BlockingIOError):
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with turn():  # which gives up waiting
            pass
    fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(probe)
