"""A Kafka-protocol broker on loopback: librdkafka's mock cluster behind a front door. Run as a program.

The mock keeps about 5 MB a partition and knows nothing of TLS, SASL or CreateTopics, so the front door adds those.
It also hides two habits that real brokers lack: the mock sleeps through the whole wait of an empty fetch, and
refuses a group member that syncs after its leader.
"""

import argparse
import asyncio
import ctypes
import importlib.metadata
import os
import ssl
import struct
import sys
from contextlib import suppress
from io import BytesIO

from aiokafka.protocol import admin, fetch, group, metadata
from aiokafka.protocol.types import String

FETCH, METADATA, SYNC_GROUP, SASL_HANDSHAKE, API_VERSIONS, CREATE_TOPICS, SASL_AUTHENTICATE = 1, 3, 14, 17, 18, 19, 36
ADDED_VERSIONS = [(SASL_HANDSHAKE, 1, 1), (CREATE_TOPICS, 0, 0), (SASL_AUTHENTICATE, 0, 0)]
AUTHENTICATION_FAILED = 58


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


class FrontDoor:
    def __init__(self, cluster, login):
        self._cluster, self._login = cluster, login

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
            return correlation + admin.SaslHandShakeResponse_v1(0, ["PLAIN"]).encode()
        if key == SASL_AUTHENTICATE:
            given = admin.SaslAuthenticateRequest_v0.decode(body).sasl_auth_bytes.decode().split("\0")
            session["known"] = ":".join(given[1:]) == self._login
            return (
                correlation
                + admin.SaslAuthenticateResponse_v0(0 if session["known"] else AUTHENTICATION_FAILED, "", b"").encode()
            )
        if key != API_VERSIONS and not session["known"]:
            return None
        if key == CREATE_TOPICS:
            topics = admin.CreateTopicsRequest_v0.decode(body).create_topic_requests
            for name, partitions, *_ in topics:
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
    await asyncio.start_server(
        FrontDoor(cluster, arguments.login).serve, "127.0.0.1", arguments.port, ssl=tls, limit=1 << 22
    )
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # so that it ends with whatever started it
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
