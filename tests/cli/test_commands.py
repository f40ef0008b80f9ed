import json
import os
import pty
import subprocess
import termios

import pytest

from tests.support.logs import rate, simulated, write_csv
from tests.support.processes import COMMAND, Server, environment, run, wait_until


def as_json(*arguments):
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_from_a_file_to_a_recommendation(tmp_path):
    write_csv(tmp_path / "log.csv", [rate("amy", "gaga", 3), rate("amy", "\x1b[2Jphoenix", 4), rate("-7", "gaga", 4)])
    assert as_json("replay", "log.csv") == {"accepted": 3, "duplicates": 0, "ignored": 0, "rejected": 0}
    assert as_json("replay", "log.csv")["accepted"] == 0
    assert as_json("recommend", "-7", "--strategy", "slope-one", "--n", 1)["items"] == [
        {"item": "\x1b[2Jphoenix", "score": 5}
    ]
    assert as_json("predict", "-7", "\x1b[2Jphoenix")["rating"] == 5
    assert as_json("user", "-7")["items"][0]["evidence"]["value"] == 4
    assert as_json("stats")["users"] == 2
    assert as_json("verify")["ok"]
    assert (
        run("recommend", "-7", "--strategy", "slope-one").stdout
        == "#  item            score\n1  \\x1b[2Jphoenix  5.000\n"
    )
    for command in (["user", "amy"], ["predict", "amy", "gaga"], ["stats"]):
        assert "3" in run(*command).stdout


def test_rejected_rows_are_shown_and_give_status_3(tmp_path, store):
    write_csv(tmp_path / "log.csv", [rate("amy", "a", 3), *[rate("amy", "b", "bad")] * 50])
    done = run("replay", "log.csv", "--json", **store)
    assert (done.returncode, json.loads(done.stdout)["rejected"]) == (3, 50)
    assert done.stderr.splitlines()[1:] == [
        *(f"log.csv, line {line}: value: 'bad' is not a number" for line in (3, 4, 5)),
        "... and 47 more rows rejected for value: 'bad' is not a number",
        "The rejected rows are in log.rejects.csv: correct them there, and pass that file with the same flags.",
    ]
    assert run("replay", "log.csv", **store).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["replay", "absent.csv"], 1, "stream-recs: absent.csv: No such file or directory\n"),
        (["replay", "."], 1, "stream-recs: .: is a folder with no data files in it\n"),
        (["recommend", "amy", "--n", "0"], 2, "stream-recs: n: Expected int >= 1\n"),
        (["stats", "--config", "absent.toml"], 1, "stream-recs: absent.toml: No such file or directory\n"),
    ],
)
def test_failures_are_one_line(store, arguments, status, message):
    done = run(*arguments, **store)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", message)


def test_a_terminal_gets_a_bar_with_rate_and_time_left(tmp_path, store):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    log = write_csv(tmp_path / "log.csv", simulated(100))
    subprocess.run([*COMMAND, "replay", log], env=environment(**store), stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "Applying log.csv" in shown
    assert "[00:00<" in shown
    assert "events/s]" in shown


def test_the_demo_shows_lists_changing_and_leaves_nothing(tmp_path, store, recs):
    done = run("demo", "--json", **store)
    reply = json.loads(done.stdout)
    assert reply["verified"]
    assert len({tuple(step["recommended"]) for step in reply["steps"]}) == len(reply["steps"])
    assert (recs.stats().events, list(tmp_path.iterdir())) == (0, [])


def test_the_served_demo_keeps_flowing():
    with Server("demo", "--serve") as server:
        before = server.get("/v1/stats")[1]["events"]
        wait_until(lambda: server.get("/v1/stats")[1]["events"] > before)
    assert (server.process.returncode, server.log) == (0, "")


def test_a_mistyped_flag_shows_the_usage_of_its_command():
    done = run("replay", "log.csv", "--dryrun")
    assert done.returncode == 2 and "--dry-run" in done.stderr and "unrecognized arguments: --dryrun" in done.stderr
