"""A Kafka-protocol broker on loopback: librdkafka's mock cluster behind a front door. Run as a program.

The mock keeps about 5 MB a partition and knows nothing of TLS, SASL, CreateTopics, topics' settings or ACLs, so the
front door adds those. Each line of standard input is a JSON list: a method of `FrontDoor`, and its arguments.
It also hides two habits that real brokers lack: the mock sleeps through the whole wait of an empty fetch, and
refuses a group member that syncs after its leader.
"""

import argparse
import asyncio
import ctypes
import importlib.metadata
import json
import os
import ssl
import struct
import sys
from contextlib import suppress
from io import BytesIO

from aiokafka.protocol import admin, fetch, group, metadata, produce
from aiokafka.protocol.types import String
from aiokafka.record.memory_records import MemoryRecords

FETCH, METADATA, SYNC_GROUP, SASL_HANDSHAKE, API_VERSIONS, CREATE_TOPICS, SASL_AUTHENTICATE = 1, 3, 14, 17, 18, 19, 36
PRODUCE, FIND_COORDINATOR, JOIN_GROUP, DESCRIBE_CONFIGS = 0, 10, 11, 32
ADDED_VERSIONS = [(DESCRIBE_CONFIGS, 0, 0), (SASL_HANDSHAKE, 1, 1), (CREATE_TOPICS, 0, 0), (SASL_AUTHENTICATE, 0, 0)]
TOPIC_DENIED, GROUP_DENIED, AUTHENTICATION_FAILED, INVALID_RECORD = 29, 30, 58, 87
NEEDS = {  # a request's permission, and the error without it
    PRODUCE: ("Write topic", TOPIC_DENIED),
    FETCH: ("Read topic", TOPIC_DENIED),
    FIND_COORDINATOR: ("Describe group", GROUP_DENIED),
    JOIN_GROUP: ("Read group", GROUP_DENIED),
}


class Cluster:
    def __init__(self):
        files = importlib.metadata.files("confluent-kafka")
        (library,) = (
            file for file in files if file.name.startswith("librdkafka") and {".so", ".dylib"} & {*file.suffixes}
        )
        self._library, message = ctypes.CDLL(str(library.locate())), ctypes.create_string_buffer(256)
        options = self._call("conf_new")
        self._call("conf_set", options, b"log_level", b"0", message, 256)
        self._cluster = self._call("mock_cluster_new", self._call("new", 0, options, message, 256), 1)
        self._call("mock_group_initial_rebalance_delay_ms", self._cluster, 0)
        self.port = int(ctypes.string_at(self._call("mock_cluster_bootstraps", self._cluster)).rpartition(b":")[2])

    def create_topic(self, name, partitions):
        self._call("mock_topic_create", self._cluster, name.encode(), partitions, 1)

    def delete_topic(self, name):
        self._call("mock_topic_delete", self._cluster, name.encode())

    def set_leader(self, topic, partition, broker):
        self._call("mock_partition_set_leader", self._cluster, topic.encode(), partition, broker)

    def fail_next(self, key, error):
        self._call("mock_push_request_errors_array", self._cluster, key, ctypes.c_size_t(1), (ctypes.c_int * 1)(error))

    def advertise(self, port):
        self._call("mock_broker_set_host_port", self._cluster, 1, b"127.0.0.1", port)

    def _call(self, name, *arguments):
        function = self._library[f"rd_kafka_{name}"]
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))


async def read_frame(stream):
    return await stream.readexactly(int.from_bytes(await stream.readexactly(4)))


def framed(message):
    return len(message).to_bytes(4) + message


def keyless_topics(request):
    """The topics to which a Produce request sends a record with no key."""
    for topic, partitions in request.topics:
        for _, data in partitions:
            batches = MemoryRecords(data)
            while batches.has_next():
                if any(record.key is None for record in batches.next_batch()):
                    yield topic


class FrontDoor:
    def __init__(self, cluster, login):
        self._cluster, self._login = cluster, login
        self._denied = set()
        self._policies = {}
        self._default_policy = "delete"
        self._tokens = set()

    def deny(self, *permissions):
        """Takes these, such as "Read group", from stream-recs, and gives it all others."""
        self._denied = set(permissions)

    def set_policy(self, topic, policy):
        self._policies[topic] = policy

    def has_policy(self, topic, policy):
        return self._policy(topic) == policy

    def set_default_policy(self, policy):
        self._default_policy = policy

    def delete_topic(self, topic):
        self._cluster.delete_topic(topic)

    def take_offline(self, topic, partition):
        self._cluster.set_leader(topic, partition, -1)

    def bring_online(self, topic, partition):
        self._cluster.set_leader(topic, partition, 1)

    def accept_tokens(self, *tokens):
        """Connections that were made with any other token are closed, as they are when one expires."""
        self._tokens = set(tokens)

    def _policy(self, topic):
        return self._policies.get(topic, self._default_policy)

    def _authenticate(self, message, session):
        if message.startswith("n,,"):
            session["token"] = message.removeprefix("n,,\1auth=Bearer ").rstrip("\1").replace("\1", " ")
            session["known"] = session["token"] in self._tokens
            return admin.SaslAuthenticateResponse_v0(0, "", b"" if session["known"] else b'{"status":"invalid_token"}')
        session["known"] = ":".join(message.split("\0")[1:]) == self._login
        return admin.SaslAuthenticateResponse_v0(0 if session["known"] else AUTHENTICATION_FAILED, "", b"")

    def _describe_configs(self, request):
        ((kind, topic, _),) = request.resources
        if "DescribeConfigs topic" in self._denied:
            return admin.DescribeConfigsResponse_v0(0, [(TOPIC_DENIED, "", kind, topic, [])])
        entry = ("cleanup.policy", self._policy(topic), False, False, False)
        return admin.DescribeConfigsResponse_v0(0, [(0, "", kind, topic, [entry])])

    def _refusal(self, key, version, body):
        """The error with which a real broker would answer a request, if any."""
        permission, error = NEEDS.get(key, (None, None))
        if permission in self._denied:
            return error
        if key == PRODUCE and {self._default_policy, *self._policies.values()} != {"delete"}:
            request = getattr(produce, f"ProduceRequest_v{version}").decode(body)
            if any("compact" in self._policy(topic) for topic in keyless_topics(request)):
                return INVALID_RECORD
        return None

    async def serve(self, requests, replies):
        """One request at a time for each connection, as a real broker takes them."""
        upstream = await asyncio.open_connection("127.0.0.1", self._cluster.port)
        session = {"known": not self._login}
        with suppress(asyncio.IncompleteReadError, OSError):
            while reply := await self._answer(await read_frame(requests), upstream, session):
                replies.write(framed(reply))
                await replies.drain()
        upstream[1].close()
        replies.close()

    async def _answer(self, request, upstream, session):
        key, version = struct.unpack_from(">hh", request)
        (body := BytesIO(request)).seek(8)
        String().decode(body)
        head, correlation = request[: body.tell()], request[4:8]

        if key == SASL_HANDSHAKE:
            return correlation + admin.SaslHandShakeResponse_v1(0, ["PLAIN", "OAUTHBEARER"]).encode()
        if key == SASL_AUTHENTICATE:
            message = admin.SaslAuthenticateRequest_v0.decode(body).sasl_auth_bytes.decode()
            return correlation + self._authenticate(message, session).encode()
        if key != API_VERSIONS and not session["known"]:
            return None
        if "token" in session and session["token"] not in self._tokens:
            return None
        if key == DESCRIBE_CONFIGS:
            return correlation + self._describe_configs(admin.DescribeConfigsRequest_v0.decode(body)).encode()
        if b"stream-recs" in head and (error := self._refusal(key, version, request[len(head) :])):
            self._cluster.fail_next(key, error)
        if key == CREATE_TOPICS:
            topics = admin.CreateTopicsRequest_v0.decode(body).create_topic_requests
            for name, partitions, *_, configs in topics:
                self._policies.setdefault(name, dict(configs).get("cleanup.policy", self._default_policy))
                self._cluster.create_topic(name, partitions)
            return correlation + admin.CreateTopicsResponse_v0([(topic[0], 0) for topic in topics]).encode()
        if key == FETCH and version <= 11:
            asked = getattr(fetch, f"FetchRequest_v{version}").decode(body)
            if b"stream-recs" in head and not asked.isolation_level:
                return None  # the mock would serve aborted records either way, so the request itself is checked
            asked.max_wait_time = min(asked.max_wait_time, 10)
            request = head + asked.encode()
        if key == SYNC_GROUP and version <= 3:
            shape = getattr(group, f"SyncGroupRequest_v{version}", group.SyncGroupRequest_v1)
            if len(shape.decode(body).group_assignment) > 1:
                await asyncio.sleep(0.3)

        upstream[1].write(framed(request))
        reply = await read_frame(upstream[0])
        if key == API_VERSIONS and version <= 2:
            versions = getattr(admin, f"ApiVersionResponse_v{version}").decode(reply[4:])
            versions.api_versions += ADDED_VERSIONS
            return correlation + versions.encode()
        if key == METADATA and 1 <= version <= 5:
            cluster = getattr(metadata, f"MetadataResponse_v{version}").decode(reply[4:])
            cluster.controller_id = 1
            if "Describe topic" in self._denied and b"stream-recs" in head:
                cluster.topics = [
                    (TOPIC_DENIED, one[1], False, []) if one[1] == "events" else one for one in cluster.topics
                ]
            return correlation + cluster.encode()
        return reply


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--certificate")
    parser.add_argument("--login")
    arguments, tls = parser.parse_args(), None
    if arguments.certificate:
        (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(arguments.certificate)
    (cluster := Cluster()).advertise(arguments.port)
    door = FrontDoor(cluster, arguments.login)
    await asyncio.start_server(door.serve, "127.0.0.1", arguments.port, ssl=tls, limit=1 << 22)
    print("ready", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):  # so that it ends with whatever started it
        method, *given = json.loads(line)
        print(json.dumps(getattr(door, method)(*given)), flush=True)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
