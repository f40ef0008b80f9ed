"""A broker, another party's client for it, and worker processes."""

import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import confluent_kafka
from confluent_kafka.admin import AdminClient

from tests.support.processes import COMMAND, environment, free_port


class Broker:
    def __init__(self, *options):
        self._options, self.port = options, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._config = {"bootstrap.servers": self.address, "log_level": 0}
        self.start()

    def start(self):
        """Started again, it is empty."""
        command = [sys.executable, Path(__file__).with_name("broker.py"), "--port", str(self.port), *self._options]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def tell(self, method, *arguments):
        """Calls a method of the broker's `FrontDoor`, and returns its result."""
        self.process.stdin.write(json.dumps([method, *arguments]).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def topics(self):
        return set(AdminClient(self._config).list_topics(timeout=10).topics)

    def produce(self, topic, values, codec="none", **options):
        """One record for each value. A missing topic gets four partitions."""
        producer = confluent_kafka.Producer(
            self._config | {"compression.type": codec, "sticky.partitioning.linger.ms": 0}
        )
        producer.list_topics(topic, timeout=10)
        for value in values:
            producer.produce(topic, value if isinstance(value, bytes | None) else json.dumps(value).encode(), **options)
        assert producer.flush(20) == 0

    def records(self, topic):
        consumer = confluent_kafka.Consumer(self._config | {"group.id": "test", "enable.partition.eof": True})
        partitions, records = range(self.partitions(topic)), []
        consumer.assign(
            [confluent_kafka.TopicPartition(topic, one, confluent_kafka.OFFSET_BEGINNING) for one in partitions]
        )
        ended = set()
        while len(ended) < len(partitions):
            record = consumer.poll(10)
            ended.add(record.partition()) if record.error() else records.append(record)
        consumer.close()
        return records

    def committed(self, group, topic):
        consumer = confluent_kafka.Consumer(self._config | {"group.id": group})
        offsets = consumer.committed(
            [confluent_kafka.TopicPartition(topic, one) for one in range(self.partitions(topic))]
        )
        consumer.close()
        return sum(max(one.offset, 0) for one in offsets)

    def partitions(self, topic):
        return len(AdminClient(self._config).list_topics(timeout=10).topics[topic].partitions)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Worker:
    def __init__(self, *arguments, command=COMMAND, **settings):
        self._log_file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._final_log = None
        variables = environment(**{"kafka_session_seconds": 2} | settings)
        self.process = subprocess.Popen(
            [*command, "worker", *map(str, arguments)], env=variables, stderr=self._log_file
        )

    @property
    def log(self):
        if self._final_log is not None:
            return self._final_log
        return Path(self._log_file.name).read_text()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()
            self._final_log = self.log
            self._log_file.close()
            if failure:
                print(self.log)


def packed(events, size):
    return ["\n".join(map(json.dumps, events[at : at + size])).encode() for at in range(0, len(events), size)]
