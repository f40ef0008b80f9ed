"""Simulated listeners and shoppers for the demo. Every name in it is made up."""

import random
from collections.abc import Iterator
from typing import Any

from stream_recs.api.replies import Recommendations

Event = dict[str, Any]
MUSIC = {
    genre: [f"{genre}/{title}" for title in titles.split()]
    for genre, titles in {
        "jazz": "blue-hour late-tram brushwork smoke-rings harbour-waltz minor-swing-door tin-roof slow-pour",
        "metal": "iron-tide black-anvil frost-giant ash-crown thunder-well bone-forge night-siege rust-storm",
        "folk": "river-song old-orchard barley-road moor-wind lantern-hill salt-marsh wool-and-rain far-field",
        "techno": "sub-level grid-walk neon-drift pulse-nine cold-start night-bus phase-lock concrete-sun",
    }.items()
}
GOODS = {
    aisle: [f"{aisle}/{name}" for name in names.split()]
    for aisle, names in {
        "camping": "tent sleeping-bag stove head-torch ground-mat water-filter tarp flask",
        "baking": "loaf-tin scales rolling-pin whisk cooling-rack proving-basket sieve dough-scraper",
        "cycling": "helmet pump lights lock pannier chain-oil inner-tube gloves",
        "garden": "trowel seed-tray shears watering-can twine kneeler hose dibber",
    }.items()
}
EXPERIMENT = {
    "name": "home",
    "options": {"n": 6},
    "variants": {"bestsellers": {"options": {"strategy": "popular"}}, "personal": {}},
    "goal": "clicks",
}


def catalogue() -> list[dict[str, Any]]:
    return [
        {"item": item, "title": item.partition("/")[2].replace("-", " ").capitalize(), "categories": [shelf]}
        for shelf, items in (MUSIC | GOODS).items()
        for item in items
    ]


def visits(people: int, seed: int = 0) -> Iterator[list[Event]]:
    """Endless visits. Each person has one or two tastes, and now and then strays from them."""
    chance = random.Random(seed)
    while True:
        person = chance.randrange(people)
        shelves = _shelves_of(person)
        tastes = _tastes_of(person)
        shelf = chance.choices(tastes, [4, 1])[0]
        visit = []
        for _ in range(chance.randint(2, 5)):
            browsed = shelf if chance.random() < 0.9 else chance.choice(shelves)
            item = chance.choices(browsed, [1 / rank for rank in range(2, len(browsed) + 2)])[0]
            act = _listen if _listens(person) else _shop
            visit += [{"user": user_of(person), "item": item} | event for event in act(chance, browsed in tastes)]
        yield visit


def look_at(listed: Recommendations, person: int, chance: random.Random) -> list[Event]:
    """What a person does with a list: they look at the upper places more, and take to what suits their tastes."""
    events = []
    for place, entry in enumerate(listed, 1):
        met = {"user": user_of(person), "item": entry.item, "list": listed.list}
        events.append(met | {"type": "impression"})
        suits = any(entry.item in shelf for shelf in _tastes_of(person))
        if chance.random() < (0.3 if suits else 0.02) / place**0.5:
            events += [met | event for event in (_listen if _listens(person) else _shop)(chance, suits)]
    return events


def user_of(person: int) -> str:
    return f"{'listener' if _listens(person) else 'shopper'}-{person}"


def _listens(person: int) -> bool:
    return person % 2 == 0


def _shelves_of(person: int) -> list[list[str]]:
    return list((MUSIC if _listens(person) else GOODS).values())


def _tastes_of(person: int) -> list[list[str]]:
    return random.Random(person).choices(_shelves_of(person), k=2)


def _listen(chance: random.Random, enjoys: bool) -> list[Event]:
    if chance.random() > (0.9 if enjoys else 0.2):
        return [{"type": "skip"}]
    play = {"type": "play", "seconds": chance.randint(120, 200), "duration": 200}
    return [play, {"type": "like"}] if chance.random() < 0.1 else [play]


def _shop(chance: random.Random, wants: bool) -> list[Event]:
    click: Event = {"type": "click", "seconds": chance.randint(20, 120) if wants else chance.randint(1, 8)}
    steps: list[Event] = [click, {"type": "save"}, {"type": "purchase", "price": 19.9, "currency": "EUR"}]
    taken = chance.choices([1, 2, 3], [6, 1, 3])[0] if wants else 1
    return steps[:taken]
