"""The embedded store's folder: missing, deleted, cut, full, and cleared of erased users."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest

from stream_recs import Recommender, StoreError
from stream_recs.store.connection import supervisor
from stream_recs.store.connection.embedded import EmbeddedServer
from tests.store.test_embedded import server_pid
from tests.support.logs import rate
from tests.support.processes import COMMAND, environment, is_running, wait_until

ERASED, KEPT = "erased@example.com", "kept@example.com"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture(params=["on PATH", "bundled"])
def engine(request, monkeypatch):
    if request.param == "bundled":
        monkeypatch.setenv("PATH", "")


def holds(folder, text):
    while True:
        with suppress(FileNotFoundError):  # a rewrite ended meanwhile
            paths = [path for path in folder.rglob("*") if not path.is_dir() and not path.is_socket()]
            return any(text.encode() in path.read_bytes() for path in paths)


def log_of(folder):
    [path] = folder.glob("appendonlydir/*.incr.aof")
    return path


def crash(recs, folder):
    os.kill(server_pid(recs), signal.SIGKILL)
    wait_until(lambda: not supervisor.is_held(folder / supervisor.SERVER))


def python(program, *wrapper, **options):
    command = [*wrapper, sys.executable, "-c", textwrap.dedent(program)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def test_without_create_nothing_is_made(folder, tmp_path):
    for path in (folder, tmp_path):
        with pytest.raises(StoreError, match=f"there is no store in {path}"):
            EmbeddedServer(path, create=False)
    assert not list(tmp_path.iterdir())
    EmbeddedServer(folder).release()
    EmbeddedServer(folder, create=False).release()


def test_a_deleted_folder_is_named_and_its_server_stops(folder):
    with Recommender.open(data=folder) as recs:
        recs.ingest(rate("amy", "a", 3))
        assert recs.namespace().connection.durable
        pid = server_pid(recs)
        shutil.rmtree(folder)
        for call in (lambda: recs.ingest(rate("amy", "b", 3)), recs.stats, recs.namespace().connection.check_writable):
            with pytest.raises(StoreError, match=r"was deleted or moved.*restore"):
                call()
        assert not folder.exists()
        with Recommender.open(data=folder) as other:
            with pytest.raises(StoreError, match="was deleted or moved"):
                recs.stats()
            new_pid = server_pid(other)
            recs.close()
            wait_until(lambda: not is_running(pid))
            assert is_running(new_pid)


@pytest.mark.parametrize("damage", ["mid-write", "between writes", "no log", "no directory"])
@pytest.mark.parametrize("crashed", [False, True], ids=["stopped", "crashed"])
def test_lost_writes_are_named(folder, damage, crashed):
    with Recommender.open(data=folder) as recs:
        recs.ingest(rate("amy", "a", 3))
        first_size = log_of(folder).stat().st_size
        recs.ingest(rate("amy", "b", 3))
        if crashed:
            crash(recs, folder)
    if damage == "no directory":
        shutil.rmtree(folder / "appendonlydir")
    elif damage == "no log":
        log_of(folder).unlink()
    else:
        os.truncate(log_of(folder), first_size + (20 if damage == "mid-write" else 0))
    for _ in range(2):
        with pytest.raises(StoreError, match=r"was cut or deleted.*restore.*delete .*acknowledged"):
            Recommender.open(data=folder)
    if damage != "no log":
        (folder / "acknowledged").unlink()
        with Recommender.open(data=folder) as recs:
            assert recs.stats().events == (0 if damage == "no directory" else 1)


def test_a_torn_write_that_was_never_acknowledged_is_dropped(folder, engine):
    for turn in range(3):
        with Recommender.open(data=folder) as recs:
            assert recs.stats().events == turn
            recs.ingest(rate("amy", turn, 3))
            crash(recs, folder)
        with log_of(folder).open("ab") as log:
            log.write(b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$1\r\nx\r\n$99999\r\n" + b"x" * 9000)


@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_a_log_that_is_damaged_under_a_running_server_is_written_anew(folder, engine, damage):
    with Recommender.open(data=folder) as recs:
        recs.ingest(rate("amy", "a", 3))
        if damage == "cut":
            os.truncate(log_of(folder), 50)
        else:
            shutil.rmtree(folder / "appendonlydir")
        recs.ingest(rate("amy", "b", 3))
    with Recommender.open(data=folder) as recs:
        assert recs.stats().events == 2


_FILL_THE_STORE = """
    from stream_recs import Recommender, StoreError
    with Recommender.open(data="store") as recs:
        stored = 0
        try:
            while stored < 100_000:
                events = [{"user": user, "item": "a", "type": "click"} for user in range(stored, stored + 200)]
                stored += recs.ingest(events).accepted
        except StoreError as error:
            print(error)
        assert recs.stats().events >= stored > 0
"""


def test_a_file_size_limit_is_named(folder):
    done = python(_FILL_THE_STORE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)))
    assert done.returncode == 0 and "the disk is full" in done.stdout, done
    with Recommender.open(data=folder) as recs:
        assert recs.ingest(rate("amy", "a", 3)).accepted == 1
        assert recs.verify().ok


def test_a_full_disk_is_named_at_a_write_and_at_the_start(folder):
    def on_a_small_disk(first="true"):
        return ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size=512k none store && ({first}; "$@")', "sh"]

    folder.mkdir()
    if not shutil.which("unshare") or python("", *on_a_small_disk()).returncode:
        pytest.skip("needs a mount namespace")
    done = python(_FILL_THE_STORE, *on_a_small_disk())
    assert done.returncode == 0 and "the disk is full" in done.stdout, done
    command = [*on_a_small_disk("head -c 1000000 /dev/zero >store/other"), *COMMAND, "serve", "--port", "0"]
    done = subprocess.run(command, env=environment(data=folder), capture_output=True, text=True, timeout=60)
    assert done.returncode and "the disk is full" in done.stderr and "Traceback" not in done.stderr


def test_an_erased_id_leaves_the_files_of_a_running_store_and_of_one_that_stops(folder, engine):
    with Recommender.open(data=folder) as recs:
        recs.ingest([rate(user, "a", 3) for user in (ERASED, KEPT, "second@example.com")])
        (folder / "temp-rewriteaof-1.aof").write_text(ERASED)  # as a crash during a rewrite leaves
        recs.forget(ERASED)
        recs.namespace().connection.purge_files()
        wait_until(lambda: not holds(folder, ERASED), seconds=60)
        recs.forget("second@example.com")
        recs.namespace().connection.purge_files()
    assert not holds(folder, "second@example.com") and holds(folder, KEPT)
    with Recommender.open(data=folder) as recs:
        assert recs.stats().users == 1 and recs.verify().ok


@pytest.mark.parametrize("server_too", [False, True], ids=["alone", "with the server"])
def test_it_leaves_them_if_the_erasing_process_is_killed(folder, server_too):
    with Recommender.open(data=folder) as recs:
        recs.ingest([rate(ERASED, "a", 3), rate(KEPT, "a", 3)])
    done = python(f"""
        import os, time
        from stream_recs import Recommender
        recs = Recommender.open(data="store")
        connection = recs.namespace().connection
        with connection.erasing():
            time.sleep(1)  # the supervisor purges once, too early
            recs.forget({ERASED!r})
            if {server_too}:
                os.kill(connection.call(lambda client: client.info()["process_id"]), 9)
            os.kill(os.getpid(), 9)
    """)
    assert done.returncode == -signal.SIGKILL
    wait_until(lambda: not supervisor.is_held(folder / supervisor.SUPERVISOR))
    if server_too:
        Recommender.open(data=folder).close()
    assert not holds(folder, ERASED) and holds(folder, KEPT)
