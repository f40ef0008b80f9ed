"""Writing a backup. Writers wait meanwhile, and queries go on."""

import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_recs.admin.backups.archive import BackupFile, Manifest, ShardCopy
from stream_recs.api import times
from stream_recs.api.errors import BackupError, StoreError
from stream_recs.api.progress import Progress
from stream_recs.store import catalogue, placements
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.results import read_results
from stream_recs.store.schema.state import COUNTERS, State
from stream_recs.store.shard import Shard
from stream_recs.store.sources import OF_THE_FIRST_SHARD

_LEVELLING_SECONDS = 3


def backup(namespace: Namespace, path: Path, progress: Progress) -> Manifest:
    """Writes a backup of the namespace. The file appears whole or not at all, and only its owner can read it."""
    is_backup = zipfile.is_zipfile(path) and zipfile.Path(path, "manifest").exists()
    if path.exists() and not is_backup and (path.is_dir() or path.stat().st_size):
        raise BackupError(f"{path}: exists and is not a backup, so it is not replaced")
    states = [shard.state() for shard in namespace.shards]
    if is_backup and not any(state.position or state.catalogue or state.placements for state in states):
        raise BackupError(f"{path}: is not replaced, since the namespace {namespace.name} holds nothing")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            with Path(folder, path.name).open("wb") as file:
                os.fchmod(file.fileno(), 0o600)
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped, _at_rest(namespace):
                    manifest = _write(namespace, BackupFile(zipped), progress)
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
    """Pauses all writers, if it can at a moment when the shards have come equally far in every source.

    A batch goes to the first shard first, so once that is paused the others soon draw level with it.
    """
    home = namespace.home
    deadline = time.monotonic() + _LEVELLING_SECONDS
    with home.lease(home.keys.identities, wait=True), home.pausing_other_writers():
        while not are_level([shard.sources("") for shard in namespace.shards]) and time.monotonic() < deadline:
            time.sleep(0.02)
        with namespace.pausing_other_writers():
            yield


def _write(namespace: Namespace, archive: BackupFile, progress: Progress) -> Manifest:
    states = [shard.state() for shard in namespace.shards]
    keys = [shard.profile_keys() for shard in namespace.shards]
    total = sum(len(own) for own in keys)
    copies = []
    done = 0
    for shard, state, own in zip(namespace.shards, states, keys, strict=True):
        parts = 0
        for profiles in shard.all_profiles(own, with_ledgers=True):
            archive.write_profiles(shard.index, parts, profiles)
            parts += 1
            done += len(profiles.keys)
            progress(done, total)
        copies.append(_copy_of(shard, state, parts))
    catalogue_parts = 0
    for entries in catalogue.changed(namespace.home):
        archive.write_catalogue(catalogue_parts, entries)
        catalogue_parts += 1
    if [shard.state().commit for shard in namespace.shards] != [state.commit for state in states]:
        raise StoreError("this process stalled and writers went on, so no backup was made: run it again")
    rule = next((state.stored_rule for state in states if state.rule), None)
    users = sum(state.users for state in states)
    saved = list(placements.read(namespace.home).values())
    manifest = Manifest(times.write_time(times.now()), rule, users, copies, catalogue_parts, saved)
    archive.write_manifest(manifest)
    return manifest


def _copy_of(shard: Shard, state: State, profile_parts: int) -> ShardCopy:
    """All that a backup keeps of a shard besides its profiles."""
    shard.items.catch_up()
    first_times = shard.first_times.read()
    fixed_results = read_results(shard.connection, shard.keys).fixed
    return ShardCopy(
        items=list(shard.items.names),
        first_times=first_times["first"].tolist(),
        sources=shard.sources(""),
        counters={name: getattr(state, name) for name in COUNTERS},
        weights=state.weights,
        certainty=shard.packed_precision(),
        profile_parts=profile_parts,
        first_users=first_times["user"].tolist(),
        second_times=first_times["second"].tolist(),
        fixed_results=[(count, str(amount)) for count, amount in fixed_results.items()],
    )
