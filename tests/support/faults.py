"""The fault suite: simulated plays flow in over HTTP, Kafka and a growing file while one thing after another breaks.

Plays add up, so one that is lost or doubled shows in its user's profile. Only those sent over HTTP have ids, as a
client that retries needs.
"""

import http.client
import itertools
import random
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from stream_recs import Recommender, StoreError
from stream_recs.api.settings import load_settings
from stream_recs.kafka.lag import lag_of, progress_of
from tests.support.cluster import Cluster
from tests.support.kafka import Broker, Worker, packed
from tests.support.logs import START, write_csv
from tests.support.processes import COMMAND, RedisServer, Server, environment, run, wait_until
from tests.support.proxy import LossyProxy

ON_ONE_SERVER = [
    "kill_worker",
    "kill_server",
    "kill_replay",
    "kill_redis",
    "pause_process",
    "cut_replies",
    "fill_redis",
    "poison_records",
    "take_partition_offline",
    "send_overlapping_export",
    "stall_uploads",
]
ON_A_CLUSTER = ["fail_over", "migrate_slot"]
_USERS, _ITEMS, _FILE_ROWS = 40, 30, 4000


class Rig(ExitStack):
    def __init__(self, folder, seed, *, clustered):
        super().__init__()
        self._folder, self._chance, self._ticks = folder, random.Random(seed), itertools.count()
        self._sent, self._rows, self._cutting = Counter(), [], False
        self._counting = threading.Lock()
        self._producing = threading.Lock()
        if clustered:
            self._cluster = self.enter_context(Cluster(folder))
            direct = url = self._cluster.url
        else:
            self._redis = self.enter_context(RedisServer(folder, "--appendonly", "yes", "--appendfsync", "always"))
            self._proxy = self.enter_context(LossyProxy(self._redis.port, self._cuts))
            direct, url = self._redis.url, self._proxy.url
        self._settings, self._broker = {"redis": url}, self.enter_context(Broker())
        self._recs = self.enter_context(Recommender.open(redis=direct))
        self._server, self._workers = self._new_server(), [self._new_worker(), self._new_worker()]
        self._produce()
        self._check()

    def inject(self, fault):
        """Runs the load, breaks one thing, lets all recover, and checks every count."""
        witness = f"w{len(self._rows)}"  # whose one row is the first that the replay has to add
        self._rows += self._plays(1, witness) + self._plays(_FILE_ROWS)
        write_csv(self._folder / "log.csv", self._rows)
        self._loading, self._replay = True, self._start_replay()
        with ThreadPoolExecutor(2) as pool:
            loads = [pool.submit(self._keep, send) for send in (self._post, self._produce)]
            try:
                wait_until(lambda: self._recs.user(witness).items, 60)  # until the replay has begun to commit
                time.sleep(self._chance.uniform(0, 0.15))
                getattr(self, fault)()
                time.sleep(0.2)
            finally:
                self._loading = False
            for load in loads:
                load.result()
        self._replay.wait()
        wait_until(lambda: self._start_replay().wait() == 0, 60)
        self._check()

    def kill_worker(self):
        index = self._chance.randrange(2)
        self._workers[index].process.kill()
        self._workers[index] = self._new_worker()

    def kill_server(self):
        self._server.process.kill()
        self._server = self._new_server()

    def kill_replay(self):
        self._replay.kill()

    def kill_redis(self):
        self._redis.kill()
        time.sleep(self._chance.uniform(0, 1))
        self._redis.start()

    def pause_process(self):
        """Long enough, at times, for a worker to lose its partitions or a writer its lease."""
        process = self._chance.choice(
            [self._workers[0].process, self._server.process, self._replay, self._redis.process]
        )
        process.send_signal(signal.SIGSTOP)
        time.sleep(self._chance.uniform(1, 6))
        process.send_signal(signal.SIGCONT)

    def cut_replies(self):
        self._cutting, before = True, self._proxy.lost
        wait_until(lambda: self._proxy.lost >= before + 10)
        self._cutting = False

    def fill_redis(self):
        self._redis.client.config_set("maxmemory", 1)
        time.sleep(1)
        assert self._server.get("/v1/recommend", user="u1")[0] == 200
        self._redis.client.config_set("maxmemory", 0)

    def poison_records(self):
        """Among them is JSON at the depths where a parser, or whatever follows it, runs out of stack."""
        deep = [b'{"user": %s}' % (b"[" * depth + b"]" * depth) for depth in range(960, 1000)]
        poison = [*deep, b"\0\0\0\0\1\6amy", b'{"user": "\\ud800"}', b'{"time": %s}' % (b"9" * 5000)]
        expected = self._recs.stats().rejected + len(poison)
        self._broker.produce("events", poison)
        wait_until(lambda: self._recs.stats().rejected == expected, 60)

    def take_partition_offline(self):
        """A worker starts meanwhile, and the other partitions must go on."""
        offline, healthy = self._chance.sample(range(4), 2)
        with self._producing:  # the load's producer would wait for the partition
            self._broker.tell("take_offline", "events", offline)
            self.kill_worker()
            wait_until(lambda: all("reading" in worker.log for worker in self._workers), 60)
            self._broker.produce("events", packed(self._plays(40), 10), partition=healthy)
            settings = load_settings(kafka=self._broker.address)
            wait_until(lambda: progress_of(settings, self._recs.namespace()).lag[healthy] == 0, 60)
            self._broker.tell("bring_online", "events", offline)

    def send_overlapping_export(self):
        """Rows that the replay has applied, and others that it is applying, go through the topic too."""
        export = write_csv(self._folder / "export.csv", self._rows[-_FILE_ROWS - 500 :][::-1])
        assert run("publish", export, kafka=self._broker.address).returncode == 0

    def stall_uploads(self):
        """The server is told to stop while clients sit in the middle of their requests."""
        with ExitStack() as stack:
            for _ in range(20):
                client = stack.enter_context(socket.create_connection(("127.0.0.1", self._server.port)))
                client.sendall(b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n[")
            stalled, self._server = self._server.process, self._new_server()
            stalled.terminate()
            stalled.wait(30)

    def fail_over(self):
        self._cluster.fail_over(self._chance.choice([one for one in self._cluster.masters() if one.client.dbsize()]))

    def migrate_slot(self):
        self._cluster.migrate(self._chance.choice(self._recs.namespace().shards).keys.meta)

    def _cuts(self, request):
        return self._cutting and b":commits" in request and self._chance.random() < 0.5

    def _new_server(self):
        return self.enter_context(Server(**self._settings))

    def _new_worker(self):
        return self.enter_context(Worker(kafka=self._broker.address, **self._settings))

    def _start_replay(self):
        command, quiet = [*COMMAND, "replay", self._folder / "log.csv"], subprocess.DEVNULL
        return subprocess.Popen(command, env=environment(**self._settings), stdout=quiet, stderr=quiet)

    def _plays(self, count, user=None):
        chance = self._chance
        pairs = [(user or f"u{chance.randrange(_USERS)}", f"i{chance.randrange(_ITEMS)}") for _ in range(count)]
        with self._counting:
            self._sent.update(pairs)
        return [{"user": user, "item": item, "type": "play", "time": START + next(self._ticks)} for user, item in pairs]

    def _keep(self, send):
        while self._loading:
            send()
            time.sleep(0.02)

    def _post(self):
        def acknowledged():
            with suppress(OSError, http.client.HTTPException):
                status, reply = self._server.post(events)
                assert status in (200, 503), reply
                return status == 200

        events = [event | {"id": event["time"]} for event in self._plays(20)]
        wait_until(acknowledged, 60)

    def _produce(self):
        with self._producing:
            self._broker.produce("events", packed(self._plays(40), 10))

    def _check(self):
        def drained():
            with suppress(StoreError):
                return self._recs.stats().events >= self._sent.total() and not any(
                    lag_of(settings, self._recs.namespace()).values()
                )

        settings = load_settings(kafka=self._broker.address)
        wait_until(drained, 90)
        users = {user for user, _ in self._sent}
        held = {(user, one.item): one.evidence["plays"] for user in users for one in self._recs.user(user).items}
        assert held == dict(self._sent) and self._recs.stats().events == self._sent.total()
        assert self._recs.verify().ok
        assert all(worker.process.poll() is None for worker in self._workers), [worker.log for worker in self._workers]

    @property
    def events(self):
        return self._sent.total()
