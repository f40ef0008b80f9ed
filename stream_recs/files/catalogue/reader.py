"""Reads a catalogue from any file that a log could be in."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from stream_recs.api import readers
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.events.validation import Column, as_objects
from stream_recs.api.items import ITEM_FIELDS, Entry, check_entries
from stream_recs.api.mapping import read_options
from stream_recs.api.progress import Progress
from stream_recs.api.type_names import plain
from stream_recs.files.catalogue import fields
from stream_recs.files.catalogue.attributes import OtherColumns
from stream_recs.files.formats.blocks import Block, TableBlock
from stream_recs.files.formats.files import Source, each_file, read_blocks
from stream_recs.files.logs.watcher import Watcher
from stream_recs.files.mapping import sources
from stream_recs.files.mapping.conventions import Conventions
from stream_recs.files.mapping.finder import Choice, Finder, Unmapped, listed, one_column, spelled, within
from stream_recs.files.mapping.ids import cleaned_ids
from stream_recs.files.mapping.names import CATALOGUE_COLUMNS, CATALOGUE_SECOND_CHOICES, COLUMNS
from stream_recs.files.mapping.row_rules import NO_RULES, Groups, RowRules
from stream_recs.files.mapping.rows import Records, Rows, chosen, emptied

_COLUMNS = ("item", *(name for name in ITEM_FIELDS if name not in ("data", "attributes")))
_ABSENT = object()
_RANGE = re.compile(r"(\d+)-(\d+)")


class Catalogue(NamedTuple):
    entries: list[Entry]  # one for each item, in which a later row beats an earlier
    rejected: int  # how many rows
    named: set[str]  # the items of all rows, rejected ones too


def read_catalogue(paths: Sequence[Source], options: CatalogueOptions, watcher: Watcher) -> Catalogue:
    entries: dict[str, dict[str, Any]] = {}
    rejected = 0
    named: set[str] = set()
    for name, file in each_file(paths, partial(_read_file, options, watcher)):
        watcher.read(name, file.notes)
        for line, cause in file.rejected:
            watcher.rejected(name, line, cause)
        rejected += len(file.rejected)
        named |= file.named
        for item, own in file.entries.items():
            _update(entries.setdefault(item, {}), own)
    return Catalogue(list(entries.items()), rejected, named)


def _update(entry: dict[str, Any], fields: Mapping[str, Any]) -> None:
    """As a put would."""
    attributes = entry.get("attributes")
    entry.update(fields)
    if attributes and fields.get("attributes"):
        entry["attributes"] = attributes | fields["attributes"]


def _read_file(options: CatalogueOptions, watcher: Watcher, name: Path, file: Source) -> "_File":
    return _File(options).read(file, partial(watcher.reading, name))


class _File:
    """The entries and the rejected rows of one catalogue file."""

    def __init__(self, options: CatalogueOptions) -> None:
        self._given = options
        self._options = options  # with those of a known source
        self._source = ""
        self._rules = NO_RULES
        self._groups = Groups()
        self._skipped = 0
        self._conventions = Conventions(options, guessing=True)
        self._columns: dict[str, Choice] = {}
        self._other_columns = OtherColumns(self._conventions)
        self._left_out: dict[str, None] = {}
        self.entries: dict[str, dict[str, Any]] = {}
        self.named: set[str] = set()
        self.rejected: list[tuple[int, str]] = []

    def read(self, file: Source, progress: Progress) -> "_File":
        """Reads the file. If a guess at its conventions proves wrong, returns a second reading, made without it."""
        for block in read_blocks(file, self._given, self._header_names(), progress):
            self._read_block(block)
        if not self.entries and not self.rejected:
            raise ValueError(
                "has no row that passes the condition" if self._skipped else "is empty: it has no rows of items"
            )
        for item, attributes in self._other_columns.attributes().items():
            _update(self.entries[item], {"attributes": attributes})
        corrections = self._conventions.corrections()
        if corrections:
            return _File(msgspec.structs.replace(self._given, **corrections)).read(file, progress)
        return self

    def _read_block(self, block: Block) -> None:
        if isinstance(block, TableBlock):
            columns = self._choose(block.names, keyed=False)
            rows = self._groups.filled(block, self._rules)
            broken = dict(block.rejected)
            records = _table_records(block, rows, columns, self._options.empty)
        else:
            objects, broken = as_objects(block.records)
            if not objects:
                return
            columns = self._choose(list(dict.fromkeys(key for record in objects for key in record)), keyed=True)
            rows = Records(objects)
            records = [_object_record(record, columns, self._options.empty) for record in objects]
        kept = self._kept(records, rows, broken)
        for index in kept:
            with suppress(ValueError):
                self.named.add(readers.read_id(records[index].get("item")))

        is_spaced = spelled(columns.get("categories", ())).endswith("_seq")
        convert = partial(fields.converted, conventions=self._conventions, spaced_categories=is_spaced)
        entries, causes = check_entries(
            [ValueError(broken[at]) if at in broken else convert(records[at]) for at in kept]
        )
        self.rejected += [(block.lines[kept[index]], cause) for index, cause in causes.items()]
        for item, own in entries:
            _update(self.entries.setdefault(item, {}), own)

        good = [row for index, row in enumerate(kept) if index not in causes]
        for name, cells in self._other_cells(block, rows):
            by_item = {
                item: cells[row] for (item, _), row in zip(entries, good, strict=True) if cells[row] is not _ABSENT
            }
            if by_item:
                self._other_columns.cells.setdefault(name, {}).update(by_item)

    def _kept(self, records: list[dict[str, Any]], rows: Rows, broken: Collection[int]) -> list[int]:
        """The indexes of the rows that pass `where`. Notes in each record what its flags and conditions say."""
        options = self._options
        if all(fields.is_flag(record.get("published")) for record in records):  # and not a time
            for record in records:
                if not readers.is_absent(record.get("published")):
                    record["flag"] = record.pop("published")
        if options.unavailable_where:
            for record, is_hidden in zip(records, self._rules.passing(options.unavailable_where, rows), strict=True):
                record["is_shown"] = not is_hidden
        passes = self._rules.passing(options.where, rows) if options.where else np.ones(len(records), bool)
        passes[list(broken)] = True
        self._skipped += int(np.count_nonzero(~passes))
        kept: list[int] = np.flatnonzero(passes).tolist()
        return kept

    def _other_cells(self, block: Block, rows: Rows) -> Iterator[tuple[str, list[object]]]:
        """Each column that is to be an attribute, with its cells."""
        if not isinstance(block, TableBlock):
            objects, _ = as_objects(block.records)
            for name in self._other_names(dict.fromkeys(key for record in objects for key in record)):
                yield name, [record.get(name, _ABSENT) for record in objects]
            return
        self._other_columns.point_is_usual = block.point_is_usual
        for name in self._other_names(block.names):
            if pa.types.is_string(block.table.column(block.names.index(name)).type):
                self._other_columns.untyped.add(name)
            cells = _cells(block, rows, one_column(name))
            yield name, [_ABSENT if cell is None else cell for cell in cells]

    def _other_names(self, names: Iterable[str]) -> Iterator[str]:
        """A column of users, as in a file of orders, has no place in a catalogue."""
        choices = (choice for field, choice in self._columns.items() if not field.startswith("data "))
        used = {path[0] for choice in choices for joined in choice for path in joined}
        ignored = set(map(plain, self._options.ignore))
        for name in names:
            if name in used or name.isdecimal() or not name.strip():
                continue
            if plain(name) in ignored or COLUMNS.get(plain(name)) == "user":
                self._left_out[name] = None
            else:
                yield name

    @property
    def notes(self) -> list[str]:
        """Says how each column was read."""
        chosen = ", ".join(f"{field} from {spelled(choice)}" for field, choice in self._columns.items())
        left_out = [f"not used: {', '.join(self._left_out)}"] if self._left_out else []
        if self._rules.choices:
            chosen += f"; which are listed goes by {', '.join(map(spelled, self._rules.choices))}"
        if self._skipped:
            left_out.append(f"skipped: {self._skipped:,} by a condition")
        return [f"{self._source}: {chosen}" if self._source else chosen, *self._other_columns.notes, *left_out]

    def _header_names(self) -> set[str]:
        """The column names by which a header is recognised: the usual ones, and those in the options."""
        spellings = [getattr(self._options, field) for field in _COLUMNS]
        given = [plain(str(spelling)) for spelling in spellings if spelling]
        named = [name for name in given if not name.isdecimal()]
        return {*CATALOGUE_COLUMNS, *CATALOGUE_SECOND_CHOICES, *sources.header_names("catalogue"), *named}

    def _choose(self, names: Sequence[str], *, keyed: bool) -> dict[str, Choice]:
        """Chooses the column for each field that has one. Raises `Unmapped` if the item has none."""
        finder = Finder(names, keyed)
        is_native = "item" in names
        self._source, merged, _ = sources.recognise(
            "catalogue", names, self._given.given, is_typed=False, is_native=is_native
        )
        options = self._options = read_options(CatalogueOptions, merged)
        self._rules = RowRules.of(finder, options, self._given)
        columns = dict[str, Choice]()
        for field in _COLUMNS:
            source = getattr(options, field)
            span = _RANGE.fullmatch(str(source)) if field == "categories" else None
            if span:
                columns |= self._category_columns(finder, range(int(span[1]), int(span[2]) + 1))
            elif getattr(self._given, field) is not None:
                columns[field] = finder.given(field, source)
            elif source is not None:
                columns[field] = finder.choice(source)
            elif keyed and "item" in names and field in names:
                columns[field] = finder.choice(field)
            else:
                columns[field] = finder.usual(field, (CATALOGUE_COLUMNS, CATALOGUE_SECOND_CHOICES))
        if not columns["title"] and options.title is None and options.description is None:
            columns["title"] = columns.pop("description")  # as in files of order lines
        columns["data"] = finder.choice("data")
        columns["attributes"] = finder.choice("attributes")
        for name in self._given.ignore:
            finder.given("--ignore", name)
        for name in options.keep:
            columns[f"data {name}"] = finder.given("data", name)
        if not columns["item"]:
            raise Unmapped(f"has no column that is known for the item: pass --item COLUMN. {listed(names)}")
        found = {field: choice for field, choice in columns.items() if choice}
        self._columns |= found
        return found

    def _category_columns(self, finder: Finder, indexes: range) -> dict[str, Choice]:
        """Names a range of columns, each of which says whether the item is in one category."""
        marks = [finder.given("categories", index) for index in indexes]
        given_labels = self._options.category_names
        labels = given_labels.split(",") if given_labels else list(map(spelled, marks))
        if len(labels) != len(indexes):
            raise Unmapped(f"--category-names has {len(labels)} names for {len(indexes)} columns")
        return {f"category {label.strip()}": mark for label, mark in zip(labels, marks, strict=True)}


def _object_record(
    record: Mapping[str, object], columns: Mapping[str, Choice], empty: Mapping[str, str]
) -> dict[str, Any]:
    """Under the catalogue's own names. A key that is there with null removes its field."""
    found = {}
    for field, choice in columns.items():
        values = [within(record, joined[0]) for joined in choice if joined[0][0] in record]
        if values:
            filled = emptied(Column(values, np.arange(len(values))), empty.get(field)).values
            found[field] = next((value for value in filled if value is not None), None)
    return found


def _table_records(
    block: TableBlock, rows: Rows, columns: Mapping[str, Choice], empty: Mapping[str, str]
) -> list[dict[str, Any]]:
    """The same, without the empty cells, so that those leave the stored fields as they are."""

    def clean(field: str, column: Column) -> Column:
        return emptied(
            cleaned_ids(column, field, is_table=True) if field in ("item", "family") else column, empty.get(field)
        )

    cells = [_cells(block, rows, choice, partial(clean, field)) for field, choice in columns.items()]
    return [
        {field: cell for field, cell in zip(columns, row, strict=True) if cell is not None}
        for row in zip(*cells, strict=True)
    ]


def _cells(
    block: TableBlock, rows: Rows, choice: Choice, clean: Callable[[Column], Column] = lambda same: same
) -> list[object]:
    """With None for an empty one."""
    first = block.table.column(block.names.index(choice[0][0][0]))
    if pa.types.is_nested(first.type):
        return list(first.to_pylist())
    values, codes = chosen(rows, choice, clean=clean)
    distinct = [None if readers.is_absent(value) else value for value in values]
    return [distinct[code] for code in codes.tolist()]
