"""Each item's users and its age, as of the view's commit."""

from stream_recs.arrays import Counts, Hundredths, ItemNumbers, Times
from stream_recs.arrays.grouping import top_indexes
from stream_recs.model.first_times import first_met
from stream_recs.model.ratings import Deed
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.totals import Total
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View


class Totals:
    """Columns by item number. Index them with `[]`: they are strided, so `take` would first copy them whole."""

    def __init__(self, view: View) -> None:
        rows = dict(zip(Total, view.dense(Table.TOTALS, list(Total)), strict=True))
        self.raters: Counts
        self.rating_sums: Hundredths
        self.raters, self.rating_sums = unpack(rows[Total.RATED])
        self.users: Counts  # with any evidence on the item
        self.fans: Counts  # who rate it 3 or more
        self.users, self.fans = unpack(rows[Total.SEEN])
        self.doers = dict(zip(Deed, unpack(rows[Total.DEEDS]), strict=True))  # the item's viewers, and its buyers
        of_any_item = [int(users.sum()) for users in unpack(rows[Total.DOERS])]
        self.all_doers = dict(zip(Deed, of_any_item, strict=True))


def totals_of(view: View) -> Totals:
    return view.derived(Totals)


def most_rated(view: View, count: int) -> ItemNumbers:
    """The most rated first."""
    return top_indexes(totals_of(view).raters.astype(float), count)


def births_of(view: View) -> Times:
    """When each item was published, or else first met; `NEVER` if neither."""
    return catalogue_of(view).births(first_met(view.first_times(), totals_of(view).users))
