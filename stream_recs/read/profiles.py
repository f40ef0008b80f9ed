"""A user's profile, as `user` and `export` show it."""

from collections.abc import Iterator

from stream_recs.api.events.money import currency_code
from stream_recs.api.list_ids import Arm
from stream_recs.api.queries import ListQuery
from stream_recs.api.replies import Export, Fact, RatedItem, TrailEntry
from stream_recs.api.times import write_time
from stream_recs.model.description import describe, list_facts
from stream_recs.model.facts import OCCASION, UNIT
from stream_recs.model.ratings import SCALE, UNRATED
from stream_recs.model.trails import Act, Trails
from stream_recs.read.context import Context
from stream_recs.read.stages.profile import load_profile
from stream_recs.store.views.catalogue import details
from stream_recs.store.views.placements import placements_of
from stream_recs.store.views.view import View


def rated_items(context: Context) -> list[RatedItem]:
    """Most recently touched first."""
    view = context.view
    ratings = context.ratings
    names = [view.items.names[item] for item in ratings.item.tolist()]
    rows = zip(
        (-ratings.time).tolist(),
        names,
        ratings.rating.tolist(),
        ratings.in_window.tolist(),
        describe(context.evidence, view.rule),
        details(view, names),
        strict=True,
    )
    return [
        RatedItem(name, None if rating == UNRATED else rating / SCALE, in_window, evidence, **fields)
        for _, name, rating, in_window, evidence, fields in sorted(rows)
    ]


def export(view: View, user: str) -> Export:
    profile = load_profile(view, user)
    (person,) = profile.people
    return Export(
        user=user,
        account=person.name or user,
        guests=list(person.guests),
        erased=write_time(person.erased) if person.erased else None,
        items=rated_items(Context(view, ListQuery(user), profile.facts)),
        facts=[
            Fact(view.items.names[item], kind, time, amount)
            for item, kind, time, amount in list_facts(profile.facts, view.rule)
        ],
        event_ids=len(profile.event_ids.owner),
        trail=sorted(_trail(view, profile.trails), key=lambda entry: entry.time),
    )


def _trail(view: View, trails: Trails) -> Iterator[TrailEntry]:
    names = view.items.names
    for _, item, occasion, _ in trails.showings.tolist():
        yield TrailEntry("showing", write_time(occasion * OCCASION), names[item])
    for _, arm, time, impressions in trails.days.tolist():
        yield TrailEntry("day", write_time(time), None, impressions, *_named(view, arm))
    for _, item, time, act, arm, _, units, price, currency in trails.actions.tolist():
        money = (price / UNIT or None, currency_code(currency))
        yield TrailEntry(Act(act).name.lower(), write_time(time), names[item], units / UNIT, *_named(view, arm), *money)


def _named(view: View, arm: int) -> tuple[str | None, str | None]:
    """An arm's placement and variant, as far as the store still has them."""
    for placement in placements_of(view).values():
        if Arm.of(placement.name).placement == Arm(arm).placement:
            return placement.name, next((name for name in placement.variants if placement.arm_of(name) == arm), None)
    return None, None
