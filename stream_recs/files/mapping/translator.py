"""Applies the mapping: rows in, checked events out."""

import json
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
from stream_recs.api.type_names import plain, usual_type
from stream_recs.arrays import Mask, Times
from stream_recs.files.mapping.amounts import seconds_in, split_money
from stream_recs.files.mapping.conventions import Conventions
from stream_recs.files.mapping.finder import Choice, Unmapped, spelled
from stream_recs.files.mapping.ids import cleaned_ids, unrounded
from stream_recs.files.mapping.names import ITEM_LISTS
from stream_recs.files.mapping.plan import Plan, plan_for
from stream_recs.files.mapping.row_rules import Groups
from stream_recs.files.mapping.rows import Records, Rows, chosen, converted, emptied, marks, number_or_nan, replaced
from stream_recs.files.mapping.scales import RatingTally

_NUMBERS = ("seconds", "duration", "quantity", "value", "price")
_NOTHING = {"null", "\\n", "na", "n/a", "#n/a", "none", "-"}  # as exports write an empty time or number
_SKIP = object()
_NOT_RATED = " "  # an absent rating that was given as 0
_UNRATED = object()  # the type of a row in a file of ratings that has none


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
        for name in options.type_where:
            if name.strip().lower() not in types:
                raise InputError(f"--type-where: {name!r} is unknown; the types are {', '.join(types)}")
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
        self.respelled = False  # whether any user or item is not the text of its cell
        self.ratings = RatingTally()  # of those that have no given scale
        self.skips: Counter[str] = Counter()  # by cause
        self._groups = Groups()
        self.unmapped: Unmapped | None = None  # the first such cause in a record
        self._plan_of_keys = lru_cache(1024)(partial(plan_for, options=options, types=types, keyed=True))

    def list_path(self, keys: tuple[str, ...]) -> list[str]:
        """The path of the list that holds one event for each element, in records with these keys; or none."""
        plan = self._plan_of_keys(keys)
        if plan.options.each:
            return plan.options.each.replace("[]", "").split(".")
        item = {path[0] for joined in dict(plan.columns).get("item", ()) for path in joined}
        return [key for key in keys if plain(key) in ITEM_LISTS and item <= {key}][:1]

    def expanded(self, records: list[object]) -> tuple[list[object], Sequence[int]]:
        """A record with an `each` list becomes one for each element. Also gives the index that each came from."""
        lists = {}
        for keys in {tuple(record) for record in records if isinstance(record, dict)}:
            with suppress(Unmapped):
                path = self.list_path(keys)
                if path:
                    lists[keys] = path
        if not lists:
            return records, range(len(records))
        found = []
        for index, record in enumerate(records):
            path = lists.get(tuple(record), []) if isinstance(record, dict) else []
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
        self.respelled |= plan.respelled
        options = plan.options
        choices = dict(plan.columns)
        causes = dict(rejected)
        is_table = not isinstance(rows, Records)
        if is_table:
            rows = self._groups.filled(rows, plan.rules)
        fields = {*choices, *options.constant, "user", "item", "type"} - {"time"}
        columns = {field: self._column(field, rows, plan, is_table) for field in fields}
        self.filled.update(field for field, column in columns.items() if not all(map(readers.is_absent, column.values)))
        if "price" in columns:
            _split_prices(columns)
        for field in columns.keys() & _NUMBERS:
            columns[field] = converted(columns[field], self._number_reader(field, options, rows), field)
        self._read_types(columns, rows, plan)

        time_causes: dict[int, str] = {}
        time = self._times(rows, choices.get("time", ()), options, time_causes)
        if time_causes or time.any():
            self.filled.add("time")
        outside = ~self.span.holds(time)
        outside[list(time_causes)] = False
        skipped = self._skipped(columns, rows, plan, outside)
        if options.expect:
            causes = plan.rules.causes_unless(options.expect, rows, columns) | causes
        if "value" in columns and not options.scale:
            are_ratings = marks(columns["type"], lambda name: name == "rate") & ~skipped
            self.ratings.see(
                columns["value"], are_ratings, is_native=spelled(choices.get("value", ())) in ("", "value")
            )
        skipped[list(rejected)] = False
        self._count_unknown(columns["type"], ~skipped, rejected)
        return check_columns(
            columns | {"time": time}, len(rows), self.types, self.placeholders, time_causes | causes, skipped
        )

    def _column(self, field: str, rows: Rows, plan: Plan, is_table: bool) -> Column:
        def clean(column: Column) -> Column:
            if field in ("user", "item", "id"):
                given = column
                column = cleaned_ids(given, field, is_table=is_table)
                self.respelled |= column is not given and field != "id" and _texts_differ(given, column)
            return emptied(column, plan.options.empty.get(field))

        choice = dict(plan.columns).get(field, ())
        # A placeholder gives way to the next column, such as the session.
        is_empty = self._is_no_user if field == "user" and len(choice) > 1 else readers.is_absent
        return chosen(rows, choice, plan.options.constant.get(field), is_empty=is_empty, clean=clean)

    def _skipped(self, columns: Mapping[str, Column], rows: Rows, plan: Plan, outside: Mask) -> Mask:
        options = plan.options
        by_cause = {
            "outside the span of time": outside,
            "of a type that is passed over": marks(columns["type"], lambda name: name is _SKIP),
        }
        if options.skip_itemless:
            by_cause["with no item"] = marks(columns["item"], readers.is_absent)
        if options.skip_userless:
            by_cause["with no user"] = marks(columns["user"], self._is_no_user)
        if options.where:
            by_cause["by a condition"] = ~plan.rules.passing(options.where, rows, columns)
        by_cause["not rated"] = marks(columns["type"], lambda name: name is _UNRATED)
        skipped = np.zeros(len(rows), bool)
        for cause, marked in by_cause.items():
            self.skips[cause] += int(np.count_nonzero(marked & ~skipped))
            skipped |= marked
        return skipped

    def _is_no_user(self, value: object) -> bool:
        return readers.is_absent(value) or (isinstance(value, str) and value.strip() in self.placeholders)

    def _number_reader(self, field: str, options: MappingOptions, rows: Rows) -> Callable[[object], object]:
        unit = {"seconds": options.seconds_unit, "duration": options.duration_unit or options.seconds_unit}.get(field)
        scale = options.scale if field == "value" else None

        def read(value: object) -> object:
            if _is_nothing(value):
                return None
            seconds = seconds_in(value) if field in ("seconds", "duration") else None
            if seconds is not None:
                return seconds
            value = self.conventions.number(value, point_is_usual=rows.point_is_usual)
            if scale and scale[0] > 0 and readers.read_number(value) == 0:
                return _NOT_RATED
            if scale and not scale[0] <= readers.read_number(value) <= scale[1]:
                raise ValueError(f"must be from {scale[0]:g} to {scale[1]:g}")
            if scale:
                return 1 + 4 * (readers.read_number(value) - scale[0]) / (scale[1] - scale[0])
            return readers.read_number(value) * SECONDS_IN[unit] if unit else value

        return read

    def _read_types(self, columns: dict[str, Column], rows: Rows, plan: Plan) -> None:
        options = plan.options
        typed = "type" in dict(plan.columns)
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
            is_rated = ~marks(columns["value"], readers.is_absent)
            kinds = replaced(kinds, marks(kinds, readers.is_absent) & is_rated, read("rate"))
            is_zero = marks(columns["value"], lambda value: value is _NOT_RATED) & marks(
                kinds, lambda name: name == "rate"
            )
            kinds = replaced(kinds, is_zero if typed else is_zero | marks(kinds, readers.is_absent), _UNRATED)
        if "quantity" in columns and not typed:  # in order lines, a negative quantity is a refund
            quantity = columns["quantity"]
            back = marks(kinds, lambda name: name == "purchase") & marks(quantity, lambda one: number_or_nan(one) < 0)
            units = Column([-number_or_nan(one) for one in quantity.values], quantity.codes)
            kinds = replaced(kinds, back, read("refund"))
            columns["quantity"] = replaced(quantity, back, units)
        columns["type"] = kinds
        matches = {name: plan.rules.passing(text, rows, columns) for name, text in options.type_where.items()}
        for name in reversed(matches):  # so that the first to match has the last word
            columns["type"] = replaced(columns["type"], matches[name], read(name))

    def _times(self, rows: Rows, choice: Choice, options: MappingOptions, causes: dict[int, str]) -> Times:
        now = times.now()
        if len(choice) == 1 == len(choice[0]) and options.time_format in (None, *TIME_FORMATS[:3]):
            instants = rows.instants(choice[0][0], in_utc=not options.time_zone)
            if instants is not None and instants.max(initial=0) <= now:
                return instants

        def read(value: object) -> int:
            return 0 if _is_nothing(value) else readers.not_ahead(now, self.conventions.time(unrounded(value)))

        return read_column("time", chosen(rows, choice, options.constant.get("time"), " "), read, np.int64, causes)

    def _count_unknown(self, kinds: Column, wanted: Mask, rejected: Collection[int]) -> None:
        wanted[list(rejected)] = False
        for name, count in zip(kinds.values, np.bincount(kinds.codes[wanted]).tolist(), strict=False):
            if count and isinstance(name, str) and name not in self.types and len(self.unknown_types) < 1000:
                self.unknown_types[name] += count


def _texts_differ(given: Column, cleaned: Column) -> bool:
    return any(isinstance(new, str) and new != old for old, new in zip(given.values, cleaned.values, strict=True))


def _split_prices(columns: dict[str, Column]) -> None:
    """A price such as `12.00 USD` also gives the currency, where no column does."""
    prices = columns["price"]
    parts = list(map(split_money, prices.values))
    currencies = [currency for _, currency in parts]
    columns["price"] = Column([amount for amount, _ in parts], prices.codes)
    if any(currencies):
        named = Column(currencies, prices.codes)
        own = columns.get("currency")
        columns["currency"] = replaced(own, marks(own, readers.is_absent), named) if own else named


def _elements(holder: Any, path: Sequence[str]) -> list[Any]:
    """The holder once for each element of the lists along the path, with the element's keys in place of its list."""
    if not path or not isinstance(holder, dict):
        return [holder]
    key, *inner = path
    value = holder.get(key)
    if isinstance(value, str) and value.startswith("["):  # as in a table's cell
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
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
