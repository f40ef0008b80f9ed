"""How a catalogue file is read. The flags of `items` and the `[catalogue]` settings both come from here."""

from typing import Annotated

from msgspec import Meta

from stream_recs.api.mapping import FormatOptions, Source, check_conditions, column_for


class CatalogueOptions(FormatOptions, frozen=True):
    """A column is a name, a position from 1, or a path such as `a.b`; "" is no column."""

    item: Annotated[Source, column_for("the item")] = None
    title: Annotated[Source, column_for("the title")] = None
    description: Annotated[Source, column_for("the description")] = None
    categories: Annotated[
        Source, column_for("the categories, with | , or ; between; or a range of 0/1 columns, such as 6-24")
    ] = None
    family: Annotated[Source, column_for("the product that the item is a variant of")] = None
    available: Annotated[Source, column_for("availability")] = None
    published: Annotated[Source, column_for("the time of publication")] = None
    expires: Annotated[Source, column_for("the time of expiry")] = None
    vector: Annotated[Source, column_for("an embedding, as a list of numbers")] = None
    keep: Annotated[tuple[str, ...], Meta(description="A column to keep in the item's `data`.", title="COLUMN")] = ()
    ignore: Annotated[
        tuple[str, ...], Meta(description="A column that is not to be an attribute.", title="COLUMN")
    ] = ()
    category_names: Annotated[
        str | None, Meta(description="For a range of columns with no header.", title="A,B,...")
    ] = None
    unavailable_where: Annotated[
        str | None, Meta(description="Make the items unavailable for which this is true.", title="CONDITION")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_conditions(unavailable_where=self.unavailable_where)
