"""Reads a catalogue from any file that a log could be in."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from stream_recs.api import readers, times
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.events.validation import as_objects
from stream_recs.api.items import ITEM_FIELDS, Entry, check_entries
from stream_recs.api.progress import Progress
from stream_recs.api.type_names import plain
from stream_recs.files.catalogue.attributes import OtherColumns
from stream_recs.files.formats.blocks import Block, TableBlock
from stream_recs.files.formats.files import Source, each_file, read_blocks
from stream_recs.files.logs.watcher import Watcher
from stream_recs.files.mapping.conventions import Conventions
from stream_recs.files.mapping.names import CATALOGUE_COLUMNS, CATALOGUE_SECOND_CHOICES, COLUMNS
from stream_recs.files.mapping.plan import Choice, Finder, Unmapped, listed, spelled, within
from stream_recs.files.mapping.rows import chosen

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
        self._options = options
        self._conventions = Conventions(options, guessing=True)
        self._columns: dict[str, Choice] = {}
        self._other_columns = OtherColumns(self._conventions)
        self._left_out: dict[str, None] = {}
        self.entries: dict[str, dict[str, Any]] = {}
        self.named: set[str] = set()
        self.rejected: list[tuple[int, str]] = []

    def read(self, file: Source, progress: Progress) -> "_File":
        """Reads the file. If a guess at its conventions proves wrong, returns a second reading, made without it."""
        for block in read_blocks(file, self._options, self._header_names(), progress):
            self._read_block(block)
        if not self.entries and not self.rejected:
            raise ValueError("is empty: it has no rows of items")
        for item, attributes in self._other_columns.attributes().items():
            _update(self.entries[item], {"attributes": attributes})
        corrections = self._conventions.corrections()
        if corrections:
            return _File(msgspec.structs.replace(self._options, **corrections)).read(file, progress)
        return self

    def _read_block(self, block: Block) -> None:
        records = list(self._records(block))
        for record in records:
            with suppress(ValueError):
                self.named.add(readers.read_id(record.get("item") if isinstance(record, dict) else None))
        entries, causes = check_entries([self._converted(record) for record in records])
        self.rejected += [(block.lines[index], cause) for index, cause in causes.items()]
        for item, own in entries:
            _update(self.entries.setdefault(item, {}), own)

        rows = [index for index in range(len(records)) if index not in causes]
        for name, cells in self._other_cells(block):
            by_item = {
                item: cells[row] for (item, _), row in zip(entries, rows, strict=True) if cells[row] is not _ABSENT
            }
            if by_item:
                self._other_columns.cells.setdefault(name, {}).update(by_item)

    def _other_cells(self, block: Block) -> Iterator[tuple[str, list[object]]]:
        """Each column that is to be an attribute, with its cells."""
        if not isinstance(block, TableBlock):
            objects, _ = as_objects(block.records)
            for name in self._other_names(dict.fromkeys(key for record in objects for key in record)):
                yield name, [record.get(name, _ABSENT) for record in objects]
            return
        self._other_columns.point_is_usual = block.point_is_usual
        for name in self._other_names(block.names):
            column = block.table.column(block.names.index(name))
            if pa.types.is_string(column.type):
                self._other_columns.untyped.add(name)
            cells = column.to_pylist()
            yield name, [_ABSENT if readers.is_absent(cell) or cell != cell else cell for cell in cells]  # or NaN

    def _other_names(self, names: Iterable[str]) -> Iterator[str]:
        """A column of users, as in a file of orders, has no place in a catalogue."""
        fields = (choice for field, choice in self._columns.items() if not field.startswith("data "))
        used = {path[0] for choice in fields for joined in choice for path in joined}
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
        return [chosen, *self._other_columns.notes, *left_out]

    def _header_names(self) -> set[str]:
        """The column names by which a header is recognised: the usual ones, and those in the options."""
        sources = [getattr(self._options, field) for field in _COLUMNS]
        given = [plain(str(source)) for source in sources if source]
        named = [name for name in given if not name.isdecimal()]
        return {*CATALOGUE_COLUMNS, *CATALOGUE_SECOND_CHOICES, *named}

    def _records(self, block: Block) -> Iterator[object]:
        """The block's rows under the catalogue's own field names. A `ValueError` stands for a bad row."""
        if isinstance(block, TableBlock):
            return self._table_records(block)
        return self._object_records(block.records)

    def _object_records(self, records: Sequence[object]) -> Iterator[object]:
        objects, rejected = as_objects(records)
        if not objects:
            return
        keys = dict.fromkeys(key for record in objects for key in record)
        columns = self._choose(list(keys), keyed=True)
        paths = {field: choice[0][0] for field, choice in columns.items()}
        for index, record in enumerate(objects):
            if index in rejected:
                yield ValueError(rejected[index])
            else:
                yield {field: within(record, path) for field, path in paths.items() if path[0] in record}

    def _table_records(self, block: TableBlock) -> Iterator[object]:
        """The table's rows without their empty cells, so that those leave the stored fields as they are."""
        cells = {}
        for field, choice in self._choose(block.names, keyed=False).items():
            values, codes = chosen(block, choice)
            distinct = np.array([None if readers.is_absent(one) else one for one in values], object)
            cells[field] = distinct[codes].tolist()
            if any(pa.types.is_nested(block.table[joined[0][0]].type) for joined in choice):
                cells[field] = block.table[choice[0][0][0]].to_pylist()
        for index, row in enumerate(zip(*cells.values(), strict=True)):
            record = {field: value for field, value in zip(cells, row, strict=True) if value is not None}
            yield ValueError(block.rejected[index]) if index in block.rejected else record

    def _choose(self, names: Sequence[str], *, keyed: bool) -> dict[str, Choice]:
        """Chooses the column for each field that has one. Raises `Unmapped` if the item has none."""
        finder = Finder(names, keyed)
        options = self._options
        columns = dict[str, Choice]()
        for field in _COLUMNS:
            source = getattr(options, field)
            span = _RANGE.fullmatch(str(source)) if field == "categories" else None
            if span:
                columns |= self._category_columns(finder, range(int(span[1]), int(span[2]) + 1))
            elif source is not None:
                columns[field] = finder.given(field, source)
            elif keyed and "item" in names and field in names:
                columns[field] = finder.choice(field)
            else:
                columns[field] = finder.usual(field, (CATALOGUE_COLUMNS, CATALOGUE_SECOND_CHOICES))
        if not columns["title"] and options.title is None and options.description is None:
            columns["title"] = columns.pop("description")  # as in files of order lines
        columns["data"] = finder.choice("data")
        columns["attributes"] = finder.choice("attributes")
        for name in options.ignore:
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

    def _converted(self, record: object) -> object:
        """The record with its values in the catalogue's own forms, or a `ValueError` if one cannot be read."""
        if not isinstance(record, dict):
            return record
        text = record.get("categories")
        if isinstance(text, str):
            separator = r"\|" if "|" in text else "[,;]"
            record["categories"] = [name for name in re.split(separator, text) if name.strip()]
        for field in ("data", "attributes", "vector"):
            if isinstance(record.get(field), str):
                with suppress(ValueError, RecursionError):
                    record[field] = json.loads(record[field])
        for field, value in list(record.items()):
            kind, _, name = field.partition(" ")
            try:
                if field in ("published", "expires") and value is not None:
                    record[field] = times.write_time(self._conventions.time(value))
                elif field == "available" and re.fullmatch(r"-?\d+", str(value).strip()):  # units in stock
                    record[field] = int(value) > 0
                elif kind == "category":
                    marked = [name] if readers.read_truth(value) else []
                    record["categories"] = record.get("categories", []) + marked
                elif name:
                    record["data"] = (record.get("data") or {}) | {name: value}
            except (ValueError, TypeError, OverflowError) as cause:
                return ValueError(readers.complaint(field, value, cause))
        return record
