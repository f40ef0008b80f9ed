"""Finds columns by name, position or path."""

from collections.abc import Collection, Mapping, Sequence

from stream_recs.api.type_names import plain

Path = tuple[str, ...]  # a column, then the keys within it
Choice = tuple[tuple[Path, ...], ...]  # the first that is filled, each joined from its paths


class Unmapped(ValueError):
    """A source cannot be read with these options. The message names the flag that it needs."""


def spelled(choice: Choice) -> str:
    return " or ".join(" + ".join(".".join(path) for path in joined) for joined in choice)


def one_column(name: str) -> Choice:
    path = (name,)
    return ((path,),)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:40] if name)
    if len(names) > 40:
        shown += ", ..."
    return f"Its columns are: {shown}"


class Finder:
    """Finds a field's columns among a source's names."""

    def __init__(self, names: Sequence[str], keyed: bool) -> None:
        self.names = names
        self.is_keyed = keyed

    def given(self, field: str, source: str | int) -> Choice:
        text = str(source)
        if text and not self.is_keyed and not self._path(text):
            for part in text.replace("+", "|").split("|"):
                if not self._path(part):
                    raise Unmapped(f"has no column {part!r}, which is given for the {field}. {listed(self.names)}")
        return self.choice(text)

    def choice(self, source: str | int) -> Choice:
        text = str(source)
        name = self._named(text)
        if name:
            return one_column(name)
        joins = (tuple(map(self._path, alternative.split("+"))) for alternative in text.split("|"))
        return tuple(joined for joined in joins if all(joined))

    def usual(self, field: str, tables: Sequence[Mapping[str, str]], taken: Collection[Path] = ()) -> Choice:
        for table in tables:
            found = [name for name in self.names if table.get(plain(name)) == field and (name,) not in taken]
            has_variant_beside = field == "item" and len(found) == 2 and "sku" in map(plain, found)
            if has_variant_beside:
                found = [name for name in found if plain(name) != "sku"]
            if len(found) > 1:
                raise Unmapped(
                    f"has two columns for the {field}: {found[0]!r} and {found[1]!r}. Choose one with --{field} COLUMN"
                )
            if found:
                return one_column(found[0])
        return ()

    def _path(self, text: str) -> Path:
        text = text.strip()
        if not text:
            return ()
        name = self._named(text)
        if name:
            return (name,)
        if self.is_keyed:
            first, *rest = text.split(".")
            name = self._named(first)
            return (name, *rest) if name else ()
        return (self.names[int(text) - 1],) if text.isdecimal() and 0 < int(text) <= len(self.names) else ()

    def _named(self, text: str) -> str | None:
        if text in self.names:
            return text
        return next((name for name in self.names if plain(name) == plain(text) != ""), None)


def within(value: object, keys: Sequence[str]) -> object:
    """What stands at a path in a JSON value, or None."""
    for key in keys:
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value
