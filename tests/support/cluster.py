"""A real Redis Cluster on loopback: three masters, each with a replica."""

from contextlib import suppress

import redis

from tests.support.processes import RedisServer, free_port, wait_until

_SLOTS, _MASTERS = 16384, 3
_OPTIONS = {
    "cluster-enabled": "yes",
    "cluster-node-timeout": "1000",
    "cluster-replica-validity-factor": "0",
    "cluster-allow-replica-migration": "no",
    "repl-diskless-sync-delay": "0",
    "repl-ping-replica-period": "1",
    "appendonly": "yes",
    "appendfsync": "always",
}


def ask(node, *words):
    return node.client.execute_command("CLUSTER", *words)


class Cluster:
    def __init__(self, folder):
        self.nodes, options = [], [word for name, value in _OPTIONS.items() for word in (f"--{name}", value)]
        for index in range(2 * _MASTERS):
            own = folder / str(index)
            own.mkdir()
            bus = free_port()
            node = RedisServer(own, *options, "--cluster-port", str(bus))
            self.nodes.append(node)
            ask(node, "SET-CONFIG-EPOCH", index + 1)
            ask(self.nodes[0], "MEET", "127.0.0.1", node.port, bus)
        for index, master in enumerate(self.nodes[:_MASTERS]):
            ask(master, "ADDSLOTSRANGE", _SLOTS * index // _MASTERS, _SLOTS * (index + 1) // _MASTERS - 1)
        wait_until(
            lambda: all(
                b"cluster_state:ok" in ask(node, "INFO")
                and b"handshake" not in ask(node, "NODES")
                and ask(node, "NODES").count(b"\n") == len(self.nodes)
                for node in self.nodes
            )
        )
        for master, replica in zip(self.nodes, self.nodes[_MASTERS:], strict=False):
            ask(replica, "REPLICATE", ask(master, "MYID"))
        self.url = self.nodes[-1].url  # any node will do, even a replica
        self.wait_until_whole()

    def masters(self):
        return [node for node in self.nodes if node.process.poll() is None and node.client.role()[0] == b"master"]

    def wait_until_whole(self):
        def whole():
            with suppress(redis.RedisError):
                linked = [
                    node for node in self.nodes if node.client.info("replication").get("master_link_status") == "up"
                ]
                views = [(ask(node, "INFO"), ask(node, "NODES")) for node in self.nodes]
                agreed = all(
                    b"cluster_state:ok" in info and b"fail" not in known and known.count(b"slave") == _MASTERS
                    for info, known in views
                )
                return (
                    agreed
                    and len(linked) == _MASTERS
                    and all(
                        one.client.info("replication").get("slave0", {}).get("state") == "online"
                        for one in self.masters()
                    )
                )

        wait_until(whole, 60)

    def fail_over(self, master):
        """Kills a master, and brings it back once its replica has taken its place."""
        master.kill()
        wait_until(lambda: len(self.masters()) == _MASTERS, 60)
        master.start()
        self.wait_until_whole()

    def migrate(self, key):
        """Moves the key's slot to another master, some keys at a time, as `redis-cli --cluster reshard` does."""
        slot, masters = ask(self.nodes[0], "KEYSLOT", key), self.masters()
        source = next(node for node in masters if ask(node, "COUNTKEYSINSLOT", slot))
        target = masters[masters.index(source) - 1]
        ask(target, "SETSLOT", slot, "IMPORTING", ask(source, "MYID"))
        ask(source, "SETSLOT", slot, "MIGRATING", ask(target, "MYID"))
        while keys := ask(source, "GETKEYSINSLOT", slot, 10):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 5000)
        for node in dict.fromkeys([target, source, *masters]):
            ask(node, "SETSLOT", slot, "NODE", ask(target, "MYID"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
