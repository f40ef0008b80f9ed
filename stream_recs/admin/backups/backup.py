"""Writing a backup. Writers wait meanwhile, and queries go on."""

import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_recs.admin.backups.archive import Archive, Manifest, ShardCopy
from stream_recs.api.errors import BackupError, StoreError
from stream_recs.api.events import times
from stream_recs.store import catalogue
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.state import COUNTERS
from stream_recs.store.sources import OF_THE_FIRST_SHARD
from stream_recs.write.people import Progress

_LEVELLING_SECONDS = 3


def backup(namespace: Namespace, path: Path, progress: Progress) -> Manifest:
    """The file appears whole or not at all, and only its owner can read it."""
    is_backup = zipfile.is_zipfile(path) and zipfile.Path(path, "manifest").exists()
    if path.exists() and not is_backup and (path.is_dir() or path.stat().st_size):
        raise BackupError(f"{path}: exists and is not a backup, so it is not replaced")
    states = [shard.state() for shard in namespace.shards]
    if is_backup and not any(state.position or state.catalogue for state in states):
        raise BackupError(f"{path}: is not replaced, since the namespace {namespace.name} holds nothing")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            with Path(folder, path.name).open("wb") as file:
                os.fchmod(file.fileno(), 0o600)
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped, _at_rest(namespace):
                    manifest = _write(namespace, Archive(zipped), progress)
                file.flush()
                os.fsync(file.fileno())
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise BackupError(f"{path}: {error.strerror}") from None
    return manifest


def are_level(sources: list[dict[str, str]]) -> bool:
    """Whether all shards have come equally far in every file and topic."""
    shared = [
        {name: position for name, position in own.items() if not name.startswith(OF_THE_FIRST_SHARD)} for own in sources
    ]
    return all(own == shared[0] for own in shared)


@contextmanager
def _at_rest(namespace: Namespace) -> Iterator[None]:
    """A batch goes to the first shard first, so once that is paused the others soon draw level with it."""
    home = namespace.home
    deadline = time.monotonic() + _LEVELLING_SECONDS
    with home.lease(home.keys.identities, wait=True), home.pausing_other_writers():
        while not are_level([shard.sources("") for shard in namespace.shards]) and time.monotonic() < deadline:
            time.sleep(0.02)
        with namespace.pausing_other_writers():
            yield


def _write(namespace: Namespace, archive: Archive, progress: Progress) -> Manifest:
    states = [shard.state() for shard in namespace.shards]
    keys = [shard.profile_keys() for shard in namespace.shards]
    copies = []
    done = 0
    for shard, state, own in zip(namespace.shards, states, keys, strict=True):
        parts = 0
        for parts, profiles in enumerate(shard.all_profiles(own, with_ledgers=True), 1):
            archive.write_profiles(shard.index, parts - 1, profiles)
            done = done + len(profiles.keys)
            progress(done, sum(map(len, keys)))
        shard.items.catch_up()
        counters = {name: getattr(state, name) for name in COUNTERS}
        first = shard.first_times.read()
        items = list(shard.items.names)
        certainty = shard.packed_precision()
        copies.append(
            ShardCopy(
                items,
                first["first"].tolist(),
                shard.sources(""),
                counters,
                state.weights,
                certainty,
                parts,
                first["user"].tolist(),
                first["second"].tolist(),
            )
        )
    parts = 0
    for parts, entries in enumerate(catalogue.changed(namespace.home), 1):
        archive.write_catalogue(parts - 1, entries)
    if [shard.state().commit for shard in namespace.shards] != [state.commit for state in states]:
        raise StoreError("this process stalled and writers went on, so no backup was made: run it again")
    rule = next((state.stored_rule for state in states if state.rule), None)
    manifest = Manifest(times.write_time(times.now()), rule, sum(state.users for state in states), copies, parts)
    archive.write_manifest(manifest)
    return manifest
