"""A user's profile, as `user` and `export` show it."""

from stream_recs.api.events.times import write_time
from stream_recs.api.queries import ListQuery
from stream_recs.api.replies import Export, Fact, RatedItem
from stream_recs.model.description import describe, list_facts
from stream_recs.model.ratings import SCALE, UNRATED
from stream_recs.read.context import Context
from stream_recs.read.stages.profile import load_profile
from stream_recs.store.views.catalogue import details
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
    )
