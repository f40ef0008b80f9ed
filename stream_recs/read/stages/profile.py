"""Loads the user's profile, and adds any visit or cart that came with the query. Those are stored nowhere."""

import numpy as np

from stream_recs.api import times
from stream_recs.api.errors import InputError
from stream_recs.api.events import check_records
from stream_recs.api.queries import ListQuery
from stream_recs.model.facts import Facts, learn
from stream_recs.model.profiles import UNNUMBERED, Profiles
from stream_recs.read.context import Context
from stream_recs.store.views.view import TooCostly, View


def load_context(view: View, query: ListQuery) -> Context:
    return context_of(view, query, load_profile(view, query.user))


def context_of(view: View, query: ListQuery, profile: Profiles) -> Context:
    facts = profile.facts
    if query.events or query.items:
        facts = _with_visit(facts, query, view)
    user_number = profile.people[0].number if profile.people else UNNUMBERED
    ratings = profile.ratings if facts is profile.facts else None
    return Context(view, query, facts, user_number, profile.trails.showings, ratings)


def load_profile(view: View, user: str | None) -> Profiles:
    """Moves the view to the last commit, and gives the user's profile. A merged guest stands for their account."""
    profile = view.refresh(user)
    visited = {user, ""}
    while profile.people and profile.people[0].into not in visited:
        account = profile.people[0].into
        visited.add(account)
        profile = view.refresh(account)
    if len(profile.facts) > view.most_facts:
        raise TooCostly
    return profile


def _with_visit(facts: Facts, query: ListQuery, view: View) -> Facts:
    """A cart's items count as saved, in their order. Items that the store has never seen are related to nothing."""
    visit = [{**event, "user": "guest"} for event in query.events]
    visit += [{"user": "guest", "item": item, "type": "save"} for item in query.items]
    checked = check_records(visit, view.rule.event_types)
    for index, cause in checked.rejected.items():
        raise InputError(f"events[{index}]: {cause}")
    item = view.numbers_of(checked.events.item)
    is_known = (item >= 0) & ~view.rule.are_impressions(checked.events.type)
    events = checked.events.timed(times.now())[is_known]
    return learn(facts, events, np.zeros(len(events), np.int64), item[is_known], view.rule)
