"""A visit or cart that comes with a query. It is read like any events, and stored nowhere."""

import numpy as np

from stream_recs.api.errors import InputError
from stream_recs.api.events import check_records, times
from stream_recs.api.queries import GuestQuery
from stream_recs.api.rule import Rule
from stream_recs.model.facts import Facts, learn
from stream_recs.store.views.view import ItemNumbers


def with_visit(facts: Facts, query: GuestQuery, rule: Rule, items: ItemNumbers) -> Facts:
    """A cart's items count as saved, in their order. Items that the store has never seen are related to nothing."""
    visit = [event | {"user": "guest"} for event in query.events]
    visit += [{"user": "guest", "item": item, "type": "save"} for item in query.items]
    checked = check_records(visit, rule.event_types)
    for index, cause in checked.rejected.items():
        raise InputError(f"events[{index}]: {cause}")
    item = np.array([items.numbers.get(name, -1) for name in checked.events.item], np.int64)
    events = checked.events.timed(times.now())[item >= 0]
    return learn(facts, events, np.zeros(len(events), np.int64), item[item >= 0], rule)
