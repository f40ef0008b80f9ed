"""A master and its replica swap roles, behind one address or behind Sentinels."""

from contextlib import suppress

import pytest
import redis
import trustme

from stream_recs import Recommender, SettingsError, StoreError
from stream_recs.store.connection import urls
from tests.support.logs import rate
from tests.support.processes import RedisServer, Sentinel, free_port, wait_until
from tests.support.proxy import ManagedProxy


@pytest.fixture
def pair(tmp_path):
    (tmp_path / "master").mkdir()
    (tmp_path / "replica").mkdir()
    options = ["--repl-diskless-sync-delay", "0", "--masterauth", "hunter2"]
    with RedisServer(tmp_path / "master", *options, password="hunter2") as master:
        options += ["--replicaof", "127.0.0.1", str(master.port)]
        with RedisServer(tmp_path / "replica", *options, password="hunter2") as replica:
            wait_until(lambda: master.client.set("probe", 1) and replica.client.info("keyspace"))
            yield master, replica


def swap_roles(master, replica):
    wait_until(lambda: replica.client.info()["master_repl_offset"] == master.client.info()["master_repl_offset"])
    replica.client.replicaof("NO", "ONE")
    master.client.replicaof("127.0.0.1", replica.port)
    wait_until(lambda: master.client.info()["master_link_status"] == "up")


@pytest.mark.parametrize("missing", [(), ["INFO", "HELLO"]], ids=["with INFO", "without"])
def test_writes_follow_the_address_to_the_new_master(pair, missing):
    master, replica = pair
    with (
        ManagedProxy(master.port, missing) as address,
        Recommender.open(redis=address.url.replace("//", "//:hunter2@")) as recs,
    ):
        recs.ingest(rate("amy", "a", 3))
        swap_roles(master, replica)
        address.port = replica.port
        assert recs.ingest(rate("amy", "b", 4)).accepted == 1
        assert recs.stats().events == 2 and recs.verify().ok


def test_a_demoted_node_is_not_writable_until_the_address_moves(pair):
    master, replica = pair
    with ManagedProxy(master.port) as address, Recommender.open(redis=address.url.replace("//", "//:hunter2@")) as recs:
        connection = recs.namespace().connection
        recs.ingest(rate("amy", "a", 3))
        connection.check_writable()
        swap_roles(master, replica)
        for call in (connection.check_writable, lambda: recs.ingest(rate("amy", "b", 3))):
            with pytest.raises(StoreError, match="read-only replica"):
                call()
        assert recs.stats().events == 1
        address.port = replica.port
        replica.client.config_set("maxmemory", 1)  # a full one still serves lists
        connection.check_writable()


@pytest.mark.parametrize("how", ["killed", "by request"])
def test_it_follows_the_sentinels(pair, tmp_path, how):
    def is_stored(event):
        with suppress(StoreError):
            return recs.ingest(event)

    def is_on_the_new_master():
        with suppress(StoreError):
            return recs.namespace().connection.call(lambda client: client.info()["tcp_port"]) == replica.port

    def fails_over():
        with suppress(redis.ResponseError):  # until it has heard from the replica
            return sentinel.client.execute_command("SENTINEL", "FAILOVER", "recs")

    master, replica = pair
    with Sentinel(tmp_path, master.port, "sentinel auth-pass recs hunter2", password="lookout") as sentinel:
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"  # the first is down
        with Recommender.open(redis=f"redis+sentinel://:hunter2@{hosts}/recs/2?sentinel_password=lookout") as recs:
            assert recs.ingest(rate("amy", "a", 3)).accepted == 1
            wait_until(lambda: [one for one in sentinel.client.sentinel_slaves("recs") if one["master-port"]])
            if how == "killed":
                master.kill()
            else:
                wait_until(fails_over)
            wait_until(is_on_the_new_master)
            wait_until(lambda: is_stored(rate("amy", "b", 4, id="second")))
    with Recommender.open(redis=f"{replica.url}/2") as direct:
        assert direct.stats().events == 2 and direct.verify().ok


@pytest.fixture
def tls_ports(tmp_path):
    """Of a master and of its Sentinel, whose certificates are signed by `ca.pem`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    tls = {"tls-cert-file": "own.pem", "tls-key-file": "own.pem", "tls-ca-cert-file": "ca.pem"}
    tls |= {"tls-auth-clients": "no", "tls-replication": "yes"}
    options = [word for name, value in tls.items() for word in (f"--{name}", value)]
    lines = [f"{name} {value}" for name, value in tls.items()]
    master_port, sentinel_port = free_port(), free_port()
    with (
        RedisServer(tmp_path, *options, "--tls-port", str(master_port)),
        Sentinel(tmp_path, master_port, *lines, f"tls-port {sentinel_port}"),
    ):
        yield master_port, sentinel_port


def test_sentinels_over_tls(tls_ports, tmp_path):
    url = f"rediss+sentinel://127.0.0.1:{tls_ports[1]}/recs"
    with Recommender.open(redis=f"{url}?ssl_ca_certs={tmp_path / 'ca.pem'}") as recs:
        assert recs.ingest(rate("amy", "a", 3)).accepted == 1
    with Recommender.open(redis=url) as recs, pytest.raises(StoreError, match="certificate verify failed"):
        recs.stats()


def test_a_new_tls_connection_has_nothing_left_to_read(tls_ports, tmp_path):
    client = urls.from_url(f"rediss://127.0.0.1:{tls_ports[0]}?ssl_ca_certs={tmp_path / 'ca.pem'}").client
    line = urls.new_line(client)
    line.connect()
    assert not line.can_read(timeout=0.2)  # the pool refuses one that has
    line.disconnect()


@pytest.mark.parametrize("rest", ["/recs?sentinel_password=hunter2", "/mistyped?sentinel_password=lookout"])
def test_a_master_that_is_not_found_is_named_and_no_password_is(redis_server, tmp_path, rest):
    with (
        Sentinel(tmp_path, redis_server.port, password="lookout") as sentinel,
        Recommender.open(redis=f"redis+sentinel://:hunter2@127.0.0.1:{sentinel.port}{rest}") as recs,
        pytest.raises(StoreError, match="No master found") as raised,
    ):
        recs.stats()
    assert "hunter2" not in str(raised.value) and "lookout" not in str(raised.value)


@pytest.mark.parametrize(
    "rest", ["{host}", "/recs", "{host},/recs", "{host}x/recs", "{host}/recs/x", "{host}/recs?hum=1"]
)
def test_a_wrong_sentinel_url(rest):
    with pytest.raises(SettingsError, match="expected a URL"):
        Recommender.open(redis="redis+sentinel://" + rest.format(host=f"127.0.0.1:{free_port()}"))
