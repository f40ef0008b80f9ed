"""Lists for many users at once, as rows. The profiles are read in one call, and all the lists see one commit."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from stream_recs.api.list_ids import new_list_id
from stream_recs.api.queries import ListQuery
from stream_recs.model.profiles import Profiles
from stream_recs.read.lists import entries_of
from stream_recs.read.pipeline import make_page
from stream_recs.read.reader import Reader, consistent

Row = dict[str, Any]


@consistent
def rows_for(reader: Reader, query: ListQuery, keys: Sequence[str], users: Sequence[str] | None) -> list[Row]:
    """`keys` are of profiles in one shard, and `users` their names. Without those, only users with events get rows."""
    rows: list[Row] = []
    merged = []
    view = reader.view
    (profiles,) = view.refresh_with(keys)
    for index, profile in enumerate(profiles.each(view.rule, view.items.names)):
        (person,) = profile.people
        if users and person.into:
            merged.append(users[index])
        elif users or len(profile.facts):
            rows += _rows(reader, replace(query, user=users[index] if users else person.name), profile)
    for user in merged:  # last, since reading their accounts moves the view
        rows += _rows(reader, replace(query, user=user), None)
    return rows


def _rows(reader: Reader, query: ListQuery, profile: Profiles | None) -> Iterator[Row]:
    context = reader.open_list(query, profile)
    ranking, page = make_page(context)
    list_id = new_list_id(context.query.origin.arm, context.query.offset, [entry.item for entry in page.entries])
    shared = {"user": query.user, "list": list_id, "variant": context.query.origin.variant}
    for rank, entry in enumerate(entries_of(context, ranking, page.entries), context.query.offset + 1):
        if "explanation" in entry:
            entry["explanation"] = "; ".join(reason.text for reason in entry["explanation"])
        yield shared | {"rank": rank} | entry
