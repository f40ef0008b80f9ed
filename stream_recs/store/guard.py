"""Notices a store that has lost data under a running server, which must then not go on as if nothing had happened."""

import secrets
from typing import NamedTuple

from stream_recs.api.errors import StoreError
from stream_recs.store.connection.client import Connection
from stream_recs.store.schema.keys import Keys
from stream_recs.store.schema.state import State

_WAY_ON = (
    "Restore a backup with `stream-recs restore FILE --overwrite`, or restart the server to go on with what is left"
)


class Seen(NamedTuple):
    """What a shard has been seen to hold."""

    identity: str
    restore: str
    position: int
    loss: str = ""


class LossDetector:
    """Remembers what each shard has held. Threads may share it, and a copy can be sent to another process."""

    def __init__(self) -> None:
        self._seen: dict[str, Seen] = {}

    def seen(self, keys: Keys) -> Seen | None:
        return self._seen.get(keys.meta)

    def check(self, connection: Connection, keys: Keys, state: State, before: Seen | None) -> None:
        """Raises if the state lacks what had been seen `before` it was read, from then on until a restore."""
        if before is None or (state.restore and state.restore != before.restore):
            if not state.identity:
                connection.script("first_positions", [keys.meta], [secrets.token_hex(8), "identity"], even_if_full=True)
            identity = connection.command("HGET", keys.meta, "identity") or b""
            self._seen[keys.meta] = Seen(identity.decode(), state.restore, 0)
            self._note_position(connection, keys, state.position)
            return
        loss = before.loss
        if state.identity != before.identity:
            loss = "it was emptied, as by FLUSHALL, `drop` or a restart with no persistence"
        elif state.position < before.position:
            loss = "its last commits are gone, as after a restart from an old snapshot or a cut append-only file"
        if loss:
            self._seen[keys.meta] = before._replace(loss=loss)
            raise StoreError(f"{connection.name} has lost data since this server started: {loss}. {_WAY_ON}")
        self._note_position(connection, keys, state.position)

    def note_commit(self, connection: Connection, keys: Keys, before: State) -> None:
        self._note_position(connection, keys, before.position + 1)

    def _note_position(self, connection: Connection, keys: Keys, position: int) -> None:
        """With replicas, a failover may drop commits that were never acknowledged, so their number says nothing."""
        seen = self._seen[keys.meta]
        if position > seen.position and not connection.nodes.has_replicas:
            self._seen[keys.meta] = seen._replace(position=position)
