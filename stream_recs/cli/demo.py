"""The demo: simulated traffic, then two newcomers whose lists follow each thing that they do."""

import os
import random
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from stream_recs.api.errors import StoreError
from stream_recs.api.settings import Settings
from stream_recs.cli.output import show, table
from stream_recs.cli.simulation import EXPERIMENT, Event, catalogue, look_at, user_of, visits
from stream_recs.client.recommender import Recommender

_PEOPLE = 3000
_VISITS = 4000
_PAST_DAYS = 13
_STORY = [
    ("amy", "play", "jazz/blue-hour"),
    ("amy", "skip", "jazz/late-tram"),
    ("amy", "play", "metal/iron-tide"),
    ("amy", "like", "metal/black-anvil"),
    ("ben", "click", "camping/tent"),
    ("ben", "purchase", "baking/loaf-tin"),
]


class _Step(NamedTuple):
    """One event of the story, and its user's list just after it."""

    user: str
    type: str
    item: str
    recommended: list[str]


def run_demo(settings: Settings, *, as_json: bool, then_serve: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="stream-recs-demo-") as folder:
        access = {name: getattr(settings, name) for name in ("host", "port", "api_key", "events_key", "browser_key")}
        with Recommender.from_settings(Settings(data=folder, **access)) as recs:
            recs.put_items(catalogue())
            traffic = visits(_PEOPLE)
            _tell_story(recs, traffic, as_json=as_json)
            if then_serve:
                _serve(recs, traffic)


def _tell_story(recs: Recommender, traffic: Iterator[list[Event]], *, as_json: bool) -> None:
    events = chain.from_iterable(islice(traffic, _VISITS))
    while batch := list(islice(events, 1000)):
        recs.ingest(batch)
    before = recs.stats()
    steps = []
    for user, kind, item in _STORY:
        recs.ingest({"user": user, "item": item, "type": kind})
        steps.append(_Step(user, kind, item, [entry.item for entry in recs.recommend(user, n=3)]))
    exact = recs.verify().ok

    text = (
        f"Streamed {before.events:,} simulated events from {before.users:,} listeners and shoppers.\n"
        "Two newcomers arrive, and each event changes the next answer:\n\n"
        + table(
            ("user", "event", "top three now"),
            [(step.user, f"{step.type} {step.item}", "  ".join(step.recommended)) for step in steps],
        )
        + f"\n\nThe live tables {'match' if exact else 'DO NOT match'} a recount from the profiles."
    )
    story = [step._asdict() for step in steps]
    show(
        msgspec.to_builtins(recs.stats()) | {"simulated": True, "steps": story, "verified": exact},
        text,
        as_json=as_json,
    )


def _serve(recs: Recommender, traffic: Iterator[list[Event]]) -> None:
    from stream_recs.server.serving import serve

    def keep_visiting() -> None:
        chance = random.Random(0)
        while not stopped.wait(chance.expovariate(20)):
            with suppress(StoreError):
                recs.ingest([*_look_at_home(recs, chance), *next(traffic)])

    _simulate_past_days(recs)
    recs.put_placements(EXPERIMENT)
    stopped = threading.Event()
    visiting = threading.Thread(target=keep_visiting)
    visiting.start()
    try:
        with suppress(KeyboardInterrupt):
            serve(recs, _open_dashboard)
    finally:
        stopped.set()
        visiting.join()


def _simulate_past_days(recs: Recommender) -> None:
    """So that the dashboard has some results from before the experiment."""
    chance = random.Random(1)
    recs.put_placements({"name": "home", "options": EXPERIMENT["options"]})
    for days_ago in range(_PAST_DAYS, 0, -1):
        events = [event for _ in range(100 - 4 * days_ago) for event in _look_at_home(recs, chance)]
        recs.ingest([event | {"time": time.time() - days_ago * 86_400} for event in events])


def _look_at_home(recs: Recommender, chance: random.Random) -> list[Event]:
    person = chance.randrange(_PEOPLE)
    return look_at(recs.recommend(user_of(person), placement="home"), person, chance)


def _open_dashboard(url: str) -> None:
    if sys.stdout.isatty():
        print(f"\nThe dashboard is at {url}, with simulated traffic and an experiment. Ctrl-C ends the demo.")
        if sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
