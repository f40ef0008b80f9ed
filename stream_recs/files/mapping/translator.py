"""Applies the mapping: rows in, checked events out."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from stream_recs.api import readers, times
from stream_recs.api.errors import InputError
from stream_recs.api.events import Checked, check_columns
from stream_recs.api.events.validation import Column, as_objects, read_column
from stream_recs.api.mapping import SECONDS_IN, TIME_FORMATS, MappingOptions
from stream_recs.api.type_names import usual_type
from stream_recs.arrays import Mask, Times
from stream_recs.files.mapping.conventions import Conventions
from stream_recs.files.mapping.plan import Choice, Plan, Unmapped, plan_for
from stream_recs.files.mapping.rows import Records, Rows, chosen, converted, marks, replaced

_NUMBERS = ("seconds", "duration", "quantity", "value", "price")
_NOTHING = {"null", "\\n", "na", "n/a", "#n/a", "none", "-"}  # as exports write an empty time or number
_ROUNDED = re.compile(r"\s*-?\d[.,]\d{1,9}E\+\d\d\s*")
_SKIP = object()


class Span(NamedTuple):
    """Events from `since` on, and before `until`. An undated row is older than any."""

    since: int | None = None
    until: int | None = None

    def holds(self, time: Times) -> Mask:
        since = -np.inf if self.since is None else self.since
        until = np.inf if self.until is None else self.until
        return (time >= since) & (time < until)


class Translator:
    """Turns a source's rows into checked events, and keeps the tallies that show whether it is being misread.

    A row that is in neither the events nor the rejected of a result was skipped.
    """

    def __init__(
        self,
        options: MappingOptions,
        types: Collection[str],
        placeholders: Collection[str],
        span: Span | None = None,
        *,
        guessing: bool = False,
    ) -> None:
        for old, new in options.rename_type.items():
            if new.strip().lower() not in types:
                raise InputError(f"--rename-type {old}={new}: {new!r} is unknown; the types are {', '.join(types)}")
        self.options = options
        self.types = types
        self.span = span or Span()
        self.placeholders = placeholders
        self.conventions = Conventions(options, guessing=guessing)
        self.plans: Counter[Plan] = Counter()  # how many rows each has read
        self.filled: set[str] = set()  # the fields that have had a value
        self.unknown_types: Counter[str] = Counter()
        self.foreign_types = False  # whether any type went by another name than its own
        self.high_ratings = 0  # above 5, in rows that have no type
        self.unmapped: Unmapped | None = None  # the first such cause in a record
        self._plan_of_keys = lru_cache(1024)(partial(plan_for, options=options, types=types, keyed=True))

    def expanded(self, records: list[object]) -> tuple[list[object], Sequence[int]]:
        """A record with an `each` list becomes one for each element. Also gives the index that each came from."""
        lists = {}
        for keys in {tuple(record) for record in records if isinstance(record, dict)}:
            with suppress(Unmapped):
                each = self._plan_of_keys(keys).options.each
                if each:
                    lists[keys] = each.replace("[]", "").split(".")
        if not lists:
            return records, range(len(records))
        found = []
        for index, record in enumerate(records):
            path = lists.get(tuple(record)) if isinstance(record, dict) else None
            found += [(index, one) for one in (_elements(record, path) if path else [record])]
        return [one for _, one in found], [index for index, _ in found]

    def records(self, records: Sequence[object]) -> Checked:
        """Translates JSON records. Each is read by its own keys alone, so its neighbours make no difference."""
        objects, rejected = as_objects(records)
        by_keys = defaultdict(list)
        by_plan: defaultdict[Plan, list[int]] = defaultdict(list)
        for index, keys in enumerate(map(tuple, objects)):
            if index not in rejected:
                by_keys[keys].append(index)
        for keys, indexes in by_keys.items():
            try:
                by_plan[self._plan_of_keys(keys)] += indexes
            except Unmapped as cause:
                self.unmapped = self.unmapped or cause
                rejected |= dict.fromkeys(indexes, f"the record {cause}")
        parts = [
            (self.rows(Records([objects[at] for at in indexes]), plan), indexes) for plan, indexes in by_plan.items()
        ]
        return Checked.join(parts, rejected)

    def rows(self, rows: Rows, plan: Plan, rejected: Mapping[int, str] = {}) -> Checked:
        self.plans[plan] += len(rows)
        options = plan.options
        choices = dict(plan.columns)
        causes = dict(rejected)
        columns = {
            field: chosen(rows, choices.get(field, ()), options.constant.get(field))
            for field in {*choices, *options.constant, "user", "item", "type"} - {"time"}
        }
        if len(choices.get("user", ())) > 1:  # a placeholder gives way to the next column, such as the session
            columns["user"] = chosen(rows, choices["user"], options.constant.get("user"), is_empty=self._is_no_user)
        self.filled.update(field for field, column in columns.items() if not all(map(readers.is_absent, column.values)))
        for field in columns.keys() & _NUMBERS:
            columns[field] = converted(columns[field], self._number_reader(field, options, rows), field)
        for field in columns.keys() & {"user", "item", "id"}:
            if "E+" in "".join([value for value in columns[field].values if type(value) is str]):
                columns[field] = converted(columns[field], _unrounded, field)
        self._read_types(columns, options, typed="type" in choices)

        time_causes: dict[int, str] = {}
        time = self._times(rows, choices.get("time", ()), options, time_causes)
        if time_causes or time.any():
            self.filled.add("time")
        skipped = marks(columns["type"], lambda name: name is _SKIP)
        if options.skip_itemless:
            skipped |= marks(columns["item"], readers.is_absent)
        if options.skip_userless:
            skipped |= marks(columns["user"], self._is_no_user)
        outside = ~self.span.holds(time)
        outside[list(time_causes)] = False
        skipped |= outside
        skipped[list(rejected)] = False
        self._count_unknown(columns["type"], ~skipped, rejected)
        return check_columns(
            columns | {"time": time}, len(rows), self.types, self.placeholders, time_causes | causes, skipped
        )

    def _is_no_user(self, value: object) -> bool:
        return readers.is_absent(value) or (isinstance(value, str) and value.strip() in self.placeholders)

    def _number_reader(self, field: str, options: MappingOptions, rows: Rows) -> Callable[[object], object]:
        unit = {"seconds": options.seconds_unit, "duration": options.duration_unit or options.seconds_unit}.get(field)
        scale = options.scale if field == "value" else None

        def read(value: object) -> object:
            if _is_nothing(value):
                return None
            value = self.conventions.number(value, point_is_usual=rows.point_is_usual)
            if scale and not scale[0] <= readers.read_number(value) <= scale[1]:
                raise ValueError(f"must be from {scale[0]:g} to {scale[1]:g}")
            if scale:
                return 1 + 4 * (readers.read_number(value) - scale[0]) / (scale[1] - scale[0])
            return readers.read_number(value) * SECONDS_IN[unit] if unit else value

        return read

    def _read_types(self, columns: dict[str, Column], options: MappingOptions, *, typed: bool) -> None:
        renames = {old.strip().lower(): new for old, new in options.rename_type.items()}
        skips = {name.strip().lower() for name in options.skip_type}
        declared = set(self.types)

        def read(value: object) -> object:
            if readers.is_absent(value):
                return None
            name = str(value).strip().lower()
            if name in renames:
                self.foreign_types = True
                found = renames[name].strip().lower()
            elif name in declared:
                found = name
            else:
                found = usual_type(name)
                if found != name:
                    self.foreign_types = True
            return _SKIP if found in skips or (name in skips and name not in renames) else found

        kinds = converted(columns["type"], read, "type")
        if "value" in columns:  # a row with a rating and no type is a `rate`
            rates = marks(kinds, readers.is_absent) & ~marks(columns["value"], readers.is_absent)
            self.high_ratings += int(np.count_nonzero(rates & marks(columns["value"], lambda one: _float(one) > 5)))
            kinds = replaced(kinds, rates, read("rate"))
        if "quantity" in columns and not typed:  # in order lines, a negative quantity is a refund
            quantity = columns["quantity"]
            back = marks(kinds, lambda name: name == "purchase") & marks(quantity, lambda one: _float(one) < 0)
            units = Column([-_float(one) for one in quantity.values], quantity.codes)
            kinds = replaced(kinds, back, read("refund"))
            columns["quantity"] = replaced(quantity, back, units)
        columns["type"] = kinds

    def _times(self, rows: Rows, choice: Choice, options: MappingOptions, causes: dict[int, str]) -> Times:
        now = times.now()
        if len(choice) == 1 == len(choice[0]) and options.time_format in (None, *TIME_FORMATS[:3]):
            instants = rows.instants(choice[0][0], in_utc=not options.time_zone)
            if instants is not None and instants.max(initial=0) <= now:
                return instants

        def read(value: object) -> int:
            return 0 if _is_nothing(value) else readers.not_ahead(now, self.conventions.time(_unrounded(value)))

        return read_column("time", chosen(rows, choice, options.constant.get("time"), " "), read, np.int64, causes)

    def _count_unknown(self, kinds: Column, wanted: Mask, rejected: Collection[int]) -> None:
        wanted[list(rejected)] = False
        for name, count in zip(kinds.values, np.bincount(kinds.codes[wanted]).tolist(), strict=False):
            if count and isinstance(name, str) and name not in self.types and len(self.unknown_types) < 1000:
                self.unknown_types[name] += count


def _elements(holder: Any, path: Sequence[str]) -> list[Any]:
    """The holder once for each element of the lists along the path, with the element's keys in place of its list."""
    if not path or not isinstance(holder, dict):
        return [holder]
    key, *inner = path
    value = holder.get(key)
    if isinstance(value, list) and value:
        others = {name: one for name, one in holder.items() if name != key}
        flattened = (others | (one if isinstance(one, dict) else {key: one}) for one in value)
        return [element for one in flattened for element in _elements(one, inner)]
    return [holder | {key: one} for one in _elements(value, inner)] if isinstance(value, dict) else [holder]


def _is_nothing(value: object) -> bool:
    if not isinstance(value, str):
        return value is None
    text = value.strip()
    return not text or text.lower() in _NOTHING


def _unrounded(value: object) -> object:
    if isinstance(value, str) and _ROUNDED.fullmatch(value):
        raise ValueError("was rounded by a spreadsheet: export that column as text")
    return value


def _float(value: object) -> float:
    try:
        return readers.read_number(value)
    except ValueError:
        return np.nan
