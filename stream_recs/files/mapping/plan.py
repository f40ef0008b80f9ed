"""Choosing the columns: given ones first, then a known source's, then the usual names."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from stream_recs.api.events import FIELDS
from stream_recs.api.mapping import MappingOptions, read_options
from stream_recs.api.type_names import plain
from stream_recs.files.mapping.finder import Choice, Finder, Unmapped, listed, one_column, spelled
from stream_recs.files.mapping.names import COLUMNS, SECOND_CHOICES, THIRD_CHOICES
from stream_recs.files.mapping.row_rules import NO_RULES, RowRules
from stream_recs.files.mapping.sources import Recognised, recognise


@dataclass(frozen=True, slots=True)
class Plan:
    """Which columns each field of an event is read from."""

    shape: str
    columns: tuple[tuple[str, Choice], ...]  # by field
    options: MappingOptions = field(compare=False)  # with the known source's
    rules: RowRules = NO_RULES
    respelled: bool = False

    def __str__(self) -> str:
        constants = {name: f"always {value}" for name, value in self.options.constant.items()}
        sources = constants | {name: f"from {spelled(choice)}" for name, choice in self.columns}
        if "type" not in sources and "value" in sources:
            sources["type"] = "always rate"
        parts = ", ".join(f"{name} {sources[name]}" for name in FIELDS if name in sources)
        if self.rules.choices:
            parts += f"; which rows count, and as what, goes by {', '.join(map(spelled, self.rules.choices))}"
        return f"{self.shape}: {parts}" if self.shape else parts


def plan_for(names: Sequence[str], options: MappingOptions, types: Collection[str], *, keyed: bool) -> Plan:
    """The plan for a source with these column names.

    `keyed` is for JSON, where a record may lack a key, nest keys, and have any others beside an event's own.
    """
    finder = Finder(names, keyed)
    if isinstance(options.type, str) and options.type.lower() in set(types) and not finder.choice(options.type):
        options = read_options(MappingOptions, options.given, {"type": "", "constant": {"type": options.type.lower()}})
    if options.baskets:
        options = read_options(MappingOptions, {"constant": {"type": "purchase"}}, options.given)
    native = {"user", "item", "type"} <= set(names)
    if native and keyed:  # whose other fields are ignored, as they are over HTTP
        source = Recognised("", options.given)
    else:
        source = recognise("log", names, options.given, is_typed=_is_typed(names, options), is_native=native)
    merged = read_options(MappingOptions, source.options)
    columns = {name: finder.given(name, spelling) for name, spelling in _sources(options).items()}
    for name, spelling in _sources(merged).items():
        if name not in columns:
            columns[name] = finder.choice(spelling)
            if name == "item":  # or a source that only resembles the shape would have all its rows skipped
                with suppress(Unmapped):
                    columns[name] = tuple(dict.fromkeys(columns[name] + finder.usual(name, [COLUMNS])))
    taken = {path for choice in columns.values() for joined in choice for path in joined}
    for name in FIELDS:
        if name not in columns:
            exact = keyed and native and name in names
            columns[name] = (
                one_column(name) if exact else finder.usual(name, (COLUMNS, SECOND_CHOICES, THIRD_CHOICES), taken)
            )
    found = tuple((name, one) for name, one in columns.items() if one)
    return Plan(source.name, found, merged, RowRules.of(finder, merged, options), source.respelled)


def _sources(options: MappingOptions) -> dict[str, str | int]:
    """By field, the columns that the options name."""
    return {name: getattr(options, name) for name in FIELDS if getattr(options, name) is not None}


def check_complete(plan: Plan, names: Sequence[str]) -> None:
    """Raises `Unmapped` unless the plan finds a user, an item, and a type or a rating."""
    known = {*dict(plan.columns), *plan.options.constant}
    if plan.options.skip_itemless and plan.shape:
        known.add("item")
    missing = [name for name in ("user", "item") if name not in known]
    if missing:
        flags = " ".join(f"--{name} COLUMN" for name in missing)
        if len(missing) == 2:
            flags += ", or --baskets if each line is one basket"
        raise Unmapped(f"has no column that is known for the {' or the '.join(missing)}: pass {flags}. {listed(names)}")
    has_types = any(":type" not in condition for condition in plan.options.type_where.values())
    if not known & {"type", "value"} and not has_types:
        raise Unmapped(
            "has no column that is known for the type or a rating: pass --type COLUMN, one type for every row "
            f"(such as --type purchase), or --value COLUMN for ratings. {listed(names)}"
        )


def _is_typed(names: Sequence[str], options: MappingOptions) -> bool:
    """Whether a column gives the type, or a rating."""
    fields = {COLUMNS.get(plain(name)) or SECOND_CHOICES.get(plain(name)) for name in names}
    return bool(options.type or options.value or (fields & {"type", "value"} and options.type is None))
