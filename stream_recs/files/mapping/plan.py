"""Choosing the columns: given ones first, then a known shape's, then the usual names."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from stream_recs.api.events import FIELDS
from stream_recs.api.mapping import MappingOptions, read_options
from stream_recs.api.type_names import plain
from stream_recs.files.mapping.names import COLUMNS, SECOND_CHOICES, SHAPES, Shape

Path = tuple[str, ...]  # a column, then the keys within it
Choice = tuple[tuple[Path, ...], ...]  # the first that is filled, each joined from its paths


class Unmapped(ValueError):
    """The source cannot be read with these options. The message names the flag that it needs."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Which columns each field of an event is read from."""

    shape: str
    columns: tuple[tuple[str, Choice], ...]  # by field
    options: MappingOptions = field(compare=False)  # with the shape's

    def __str__(self) -> str:
        constants = {name: f"always {value}" for name, value in self.options.constant.items()}
        sources = constants | {name: f"from {spelled(choice)}" for name, choice in self.columns}
        if "type" not in sources and "value" in sources:
            sources["type"] = "always rate"
        parts = ", ".join(f"{name} {sources[name]}" for name in FIELDS if name in sources)
        return f"{self.shape}: {parts}" if self.shape else parts


def spelled(choice: Choice) -> str:
    return " or ".join(" + ".join(".".join(path) for path in joined) for joined in choice)


def plan_for(names: Sequence[str], options: MappingOptions, types: Collection[str], *, keyed: bool) -> Plan:
    """The plan for a source with these column names.

    `keyed` is for JSON, where a record may lack a key, nest keys, and have any others beside an event's own.
    """
    finder = Finder(names, keyed)
    if isinstance(options.type, str) and options.type.lower() in set(types) and not finder.choice(options.type):
        options = read_options(MappingOptions, options.given, {"type": "", "constant": {"type": options.type.lower()}})
    native = {"user", "item", "type"} <= set(names)
    shape = None if native else next((shape for shape in SHAPES if _fits(shape, names, options)), None)
    merged = read_options(MappingOptions, shape.options, options.given) if shape else options
    columns = {name: finder.given(name, source) for name, source in _sources(options).items()}
    for name, source in _sources(merged).items():
        if name not in columns:
            columns[name] = finder.choice(source)
            if name == "item":  # or a source that only resembles the shape would have all its rows skipped
                with suppress(Unmapped):
                    columns[name] = tuple(dict.fromkeys(columns[name] + finder.usual(name, [COLUMNS])))
    taken = {path for choice in columns.values() for joined in choice for path in joined}
    for name in FIELDS:
        if name not in columns:
            exact = keyed and native and name in names
            columns[name] = _one_column(name) if exact else finder.usual(name, (COLUMNS, SECOND_CHOICES), taken)
    return Plan(shape.name if shape else "", tuple((name, one) for name, one in columns.items() if one), merged)


def _sources(options: MappingOptions) -> dict[str, str | int]:
    """By field, the columns that the options name."""
    return {name: getattr(options, name) for name in FIELDS if getattr(options, name) is not None}


def _one_column(name: str) -> Choice:
    path = (name,)
    return ((path,),)


def check_complete(plan: Plan, names: Sequence[str]) -> None:
    """Raises `Unmapped` unless the plan finds a user, an item, and a type or a rating."""
    known = {*dict(plan.columns), *plan.options.constant}
    if plan.options.skip_itemless and plan.shape:
        known.add("item")
    missing = [name for name in ("user", "item") if name not in known]
    if missing:
        flags = " ".join(f"--{name} COLUMN" for name in missing)
        raise Unmapped(f"has no column that is known for the {' or the '.join(missing)}: pass {flags}. {listed(names)}")
    if not known & {"type", "value"}:
        raise Unmapped(
            "has no column that is known for the type or a rating: pass --type COLUMN, one type for every row "
            f"(such as --type purchase), or --value COLUMN for ratings. {listed(names)}"
        )


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:40] if name)
    if len(names) > 40:
        shown += ", ..."
    return f"Its columns are: {shown}"


def _fits(shape: Shape, names: Sequence[str], options: MappingOptions) -> bool:
    found = set(map(plain, names))
    typed = {COLUMNS.get(name) or SECOND_CHOICES.get(name) for name in found} & {"type", "value"}
    if shape.untyped and (options.type or options.value or (typed and options.type is None)):
        return False
    return all(found & set(choices.split()) for choices in shape.needs)


class Finder:
    """Finds a field's columns among a source's names."""

    def __init__(self, names: Sequence[str], keyed: bool) -> None:
        self._names = names
        self._keyed = keyed

    def given(self, field: str, source: str | int) -> Choice:
        text = str(source)
        if text and not self._keyed and not self._path(text):
            for part in text.replace("+", "|").split("|"):
                if not self._path(part):
                    raise Unmapped(f"has no column {part!r}, which is given for the {field}. {listed(self._names)}")
        return self.choice(text)

    def choice(self, source: str | int) -> Choice:
        text = str(source)
        name = self._named(text)
        if name:
            return _one_column(name)
        joins = (tuple(map(self._path, alternative.split("+"))) for alternative in text.split("|"))
        return tuple(joined for joined in joins if all(joined))

    def usual(self, field: str, tables: Sequence[Mapping[str, str]], taken: Collection[Path] = ()) -> Choice:
        for table in tables:
            found = [name for name in self._names if table.get(plain(name)) == field and (name,) not in taken]
            if len(found) > 1:
                raise Unmapped(
                    f"has two columns for the {field}: {found[0]!r} and {found[1]!r}. Choose one with --{field} COLUMN"
                )
            if found:
                return _one_column(found[0])
        return ()

    def _path(self, text: str) -> Path:
        text = text.strip()
        if not text:
            return ()
        name = self._named(text)
        if name:
            return (name,)
        if self._keyed:
            first, *rest = text.split(".")
            name = self._named(first)
            return (name, *rest) if name else ()
        return (self._names[int(text) - 1],) if text.isdecimal() and 0 < int(text) <= len(self._names) else ()

    def _named(self, text: str) -> str | None:
        if text in self._names:
            return text
        return next((name for name in self._names if plain(name) == plain(text) != ""), None)


def within(value: object, keys: Sequence[str]) -> object:
    """What stands at a path in a JSON value, or None."""
    for key in keys:
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value
