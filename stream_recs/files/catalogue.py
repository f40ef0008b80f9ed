"""Reads a catalogue from any file that a log could be in."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.events import readers, times
from stream_recs.api.events.validation import as_objects
from stream_recs.api.items import ITEM_FIELDS, Entry, check_entries
from stream_recs.files.formats.blocks import Block, TableBlock
from stream_recs.files.formats.files import each_file, read_blocks
from stream_recs.files.logs.watcher import Watcher
from stream_recs.files.mapping.conventions import Conventions
from stream_recs.files.mapping.names import CATALOGUE_COLUMNS, CATALOGUE_SECOND_CHOICES, plain
from stream_recs.files.mapping.plan import Choice, Finder, Unmapped, listed, spelled, within
from stream_recs.files.mapping.rows import chosen

_COLUMNS = ("item", *(name for name in ITEM_FIELDS if name != "data"))
_RANGE = re.compile(r"(\d+)-(\d+)")


def read_catalogue(paths: Sequence[Path], options: CatalogueOptions, watcher: Watcher) -> tuple[list[Entry], int]:
    """One entry for each item, in which a later row beats an earlier; and how many rows were rejected."""
    entries: dict[str, dict[str, object]] = {}
    rejected = 0
    for name, file in each_file(paths, lambda name, file: _File(options).read(file, partial(watcher.reading, name))):
        watcher.read(name, file.notes)
        for line, cause in file.rejected:
            watcher.rejected(name, line, cause)
        rejected += len(file.rejected)
        for item, own in file.entries.items():
            entries[item] = entries.get(item, {}) | own
    return list(entries.items()), rejected


class _File:
    def __init__(self, options: CatalogueOptions) -> None:
        self._options = options
        self._conventions = Conventions(options, guessing=True)
        self._columns: dict[str, Choice] = {}
        self._names: Sequence[str] = ()
        self.entries: dict[str, dict[str, object]] = {}
        self.rejected: list[tuple[int, str]] = []

    def read(self, file: Path, progress: Callable[[int, int], object]) -> "_File":
        given = [plain(str(source)) for name in _COLUMNS if (source := getattr(self._options, name))]
        known = {*CATALOGUE_COLUMNS, *CATALOGUE_SECOND_CHOICES, *(name for name in given if not name.isdecimal())}
        for block in read_blocks(file, self._options, known, progress):
            entries, causes = check_entries([self._converted(record) for record in self._records(block)])
            self.rejected += [(block.lines[index], cause) for index, cause in causes.items()]
            for item, own in entries:
                self.entries.setdefault(item, {}).update(own)
        if not self.entries and not self.rejected:
            raise ValueError("is empty: it has no rows of items")
        corrections = self._conventions.corrections()
        if corrections:
            return _File(msgspec.structs.replace(self._options, **corrections)).read(file, progress)
        return self

    @property
    def notes(self) -> list[str]:
        used = {path[0] for choice in self._columns.values() for joined in choice for path in joined}
        unused = [name[:40] for name in self._names if name not in used and not name.isdecimal()]
        chosen = ", ".join(f"{field} from {spelled(choice)}" for field, choice in self._columns.items())
        return [chosen, *[f"not used: {', '.join(unused[:20])}"] * bool(unused)]

    def _records(self, block: Block) -> Iterator[object]:
        """With the catalogue's own names. In a table, an empty cell leaves the stored field as it is."""
        if not isinstance(block, TableBlock):
            objects, rejected = as_objects(block.records)
            columns = (
                self._choose(list(dict.fromkeys(key for record in objects for key in record)), keyed=True)
                if objects
                else {}
            )
            for index, record in enumerate(objects):
                paths = {field: choice[0][0] for field, choice in columns.items() if choice[0][0][0] in record}
                yield (
                    ValueError(rejected[index])
                    if index in rejected
                    else {field: within(record, path) for field, path in paths.items()}
                )
            return
        cells = {}
        for field, choice in self._choose(block.names, keyed=False).items():
            values, codes = chosen(block, choice)
            cells[field] = np.array([None if readers.is_absent(one) else one for one in values], object)[codes].tolist()
            if any(pa.types.is_nested(block.table[joined[0][0]].type) for joined in choice):
                cells[field] = block.table[choice[0][0][0]].to_pylist()
        for index, row in enumerate(zip(*cells.values(), strict=True)):
            record = {field: value for field, value in zip(cells, row, strict=True) if value is not None}
            yield ValueError(block.rejected[index]) if index in block.rejected else record

    def _choose(self, names: Sequence[str], *, keyed: bool) -> dict[str, Choice]:
        finder = Finder(names, keyed)
        options = self._options
        columns = dict[str, Choice]()
        for field in _COLUMNS:
            span = field == "categories" and _RANGE.fullmatch(str(options.categories))
            if span:
                indexes = range(int(span[1]), int(span[2]) + 1)
                marks = [finder.given(field, index) for index in indexes]
                labels = options.category_names.split(",") if options.category_names else list(map(spelled, marks))
                if len(labels) != len(indexes):
                    raise Unmapped(f"--category-names has {len(labels)} names for {len(indexes)} columns")
                columns |= {f"category {label.strip()}": mark for label, mark in zip(labels, marks, strict=True)}
            elif (source := getattr(options, field)) is not None:
                columns[field] = finder.given(field, source)
            else:
                exact = keyed and "item" in names and field in names
                columns[field] = (
                    finder.choice(field)
                    if exact
                    else finder.usual(field, (CATALOGUE_COLUMNS, CATALOGUE_SECOND_CHOICES))
                )
        if not columns["title"] and options.title is None and options.description is None:
            columns["title"] = columns.pop("description")  # as in files of order lines
        columns |= {"data": finder.choice("data")} | {
            f"data {name}": finder.given("data", name) for name in options.keep
        }
        if not columns["item"]:
            raise Unmapped(f"has no column that is known for the item: pass --item COLUMN. {listed(names)}")
        self._names = names
        self._columns |= (found := {field: choice for field, choice in columns.items() if choice})
        return found

    def _converted(self, record: object) -> object:
        if not isinstance(record, dict):
            return record
        text = record.get("categories")
        if isinstance(text, str):
            record["categories"] = [name for name in re.split(r"\|" if "|" in text else "[,;]", text) if name.strip()]
        for field in ("data", "vector"):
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
                    record["categories"] = record.get("categories", []) + [name] * readers.read_truth(value)
                elif name:
                    record["data"] = (record.get("data") or {}) | {name: value}
            except (ValueError, TypeError, OverflowError) as cause:
                return ValueError(readers.complaint(field, value, cause))
        return record
