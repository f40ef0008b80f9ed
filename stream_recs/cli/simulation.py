"""Simulated listeners and shoppers for the demo. Every name in it is made up."""

import random
from collections.abc import Iterator
from typing import Any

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
        listens = person % 2 == 0
        shelves = list((MUSIC if listens else GOODS).values())
        tastes = random.Random(person).choices(shelves, k=2)
        shelf = chance.choices(tastes, [4, 1])[0]
        visit = []
        for _ in range(chance.randint(2, 5)):
            browsed = shelf if chance.random() < 0.9 else chance.choice(shelves)
            item = chance.choices(browsed, [1 / rank for rank in range(2, len(browsed) + 2)])[0]
            act = _listen if listens else _shop
            user = f"{'listener' if listens else 'shopper'}-{person}"
            visit += [{"user": user, "item": item} | event for event in act(chance, browsed in tastes)]
        yield visit


def _listen(chance: random.Random, enjoys: bool) -> list[Event]:
    if chance.random() > (0.9 if enjoys else 0.2):
        return [{"type": "skip"}]
    play = {"type": "play", "seconds": chance.randint(120, 200), "duration": 200}
    return [play, {"type": "like"}] if chance.random() < 0.1 else [play]


def _shop(chance: random.Random, wants: bool) -> list[Event]:
    click: Event = {"type": "click", "seconds": chance.randint(20, 120) if wants else chance.randint(1, 8)}
    steps: list[Event] = [click, {"type": "save"}, {"type": "purchase"}]
    taken = chance.choices([1, 2, 3], [6, 1, 3])[0] if wants else 1
    return steps[:taken]
