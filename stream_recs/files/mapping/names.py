"""The names of columns that need no flags. `sources.toml` has the exports that are known as a whole."""

from stream_recs.api.events import FIELDS
from stream_recs.api.type_names import plain


def _table(**meanings: str) -> dict[str, str]:
    return {plain(name): meaning for meaning, names in meanings.items() for name in names.split()}


COLUMNS = _table(**{name: f"{name} {field.column_names}" for name, field in FIELDS.items()})
del COLUMNS["price"]  # which beside a unit price is the line's total
# These count only where a field has none of the above.
SECOND_CHOICES = _table(
    user="session sessionid usersession anonymousid username customer visitor",
    item="product isbn asin",
    type="action",
    time="date ts createdat",
    price="price",
)


THIRD_CHOICES = _table(
    item="bookid gameid animeid businessid track song items products",
    time="datecreated createddate creationtime eventtimestamp eventdate occurredat playedat viewedat watchedat"
    " orderedat purchasedat purchasedate starttime reviewdate ratedat",
    value="starrating bookrating overall",
    seconds="secondsplayed secondswatched watchtime dwelltime",
)
ITEM_LISTS = ("items", "products", "lineitems")  # in a record with no item, each of these holds one for each element

# Files with no header: what their rows look like, and the names of their columns.
HEADERLESS = ((r"\d+(\t|::)\d+\1[0-5](\.\d+)?\1\d+", ("user", "item", "rating", "timestamp")),)

CATALOGUE_COLUMNS = {name: "item" for name, field in COLUMNS.items() if field == "item"} | _table(
    title="title name productname itemname movietitle",
    description="description",
    family="family itemgroupid parentid parentsku parentasin",
    vector="vector embedding",
    categories="categories category genres genre",
    available="available instock availability stockstatus",
    published="published publishedat releasedate",
    expires="expires expiresat",
)
CATALOGUE_SECOND_CHOICES = _table(item="id isbn asin", categories="tags class")
