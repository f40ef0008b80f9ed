"""The docs' examples run, their links lead somewhere, and their tables agree with the code."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from stream_recs.api.settings import load_settings
from tests.support.logs import START
from tests.support.processes import environment, free_port
from tests.support.reference_page import PAGE, current_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_reference_is_current():
    assert PAGE.read_text() == current_page(), "run `make docs`"


@pytest.mark.slow
def test_getting_started(capsys):
    port = free_port()
    script = (
        "\n".join(blocks("docs/getting-started.md", "sh"))
        .replace("8000", str(port))
        .replace("curl ", "curl -sSf --noproxy '*' ")
    )
    variables = environment(port=port) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill $! 2>/dev/null || true' EXIT\n{script}\nwait"],
        env=variables,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert "because you bought tent" in done.stdout and '"text":"because you viewed Gas stove"' in done.stdout
    assert re.search(r"1 +1 +1 +100.00% +1 +39.50 EUR", done.stdout)
    exec(*blocks("docs/getting-started.md", "python"), {})
    assert re.fullmatch(r"Gas stove \S+ because you saved Two-person tent\n", capsys.readouterr().out)


def test_the_table_of_ratings(fake):
    table = re.findall(
        r"^\| (`.*`) \| (\d\.\d\d|none) \|$", (ROOT / "docs/events.md").read_text().partition("In this table")[0], re.M
    )
    for user, (events, rating) in enumerate(table):
        for hour, (kind, *more) in enumerate(map(str.split, re.findall("`(.*?)`", events))):
            fake.ingest(
                {"user": user, "item": "x", "type": kind, "time": START + 3600 * hour}
                | dict(one.split("=") for one in more)
            )
        assert fake.user(user).items[0].rating == (None if rating == "none" else float(rating)), events
    assert len(table) > 15


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_examples_load_and_links_lead_somewhere(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text)
        load_settings("example.toml")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists(), path
        if anchor:
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall("^#+ (.*)", target.read_text(), re.M)
            ]
