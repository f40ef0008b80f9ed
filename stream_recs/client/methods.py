"""Makes a method for a query, whose parameters are the query's options."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from stream_recs.api.queries import Q
from stream_recs.read.reader import Reader

Options = ParamSpec("Options")
Reply = TypeVar("Reply")


class Asker(Protocol):
    def _ask(self, answer: Callable[[Reader, Q], Reply], kind: type[Q], options: dict[str, Any]) -> Reply: ...


def query_method(
    kind: Callable[Options, Q], answer: Callable[[Reader, Q], Reply], meaning: str
) -> Callable[Concatenate[Asker, Options], Reply]:
    """Editors and `help` show the signature of `kind`."""
    options = [option for option in inspect.signature(kind).parameters.values() if option.name != "origin"]
    positional = [option.name for option in options if option.kind is option.POSITIONAL_OR_KEYWORD]

    def method(asker: Asker, /, *arguments: Options.args, **keywords: Options.kwargs) -> Reply:
        given = dict(zip(positional, arguments, strict=False))
        if len(arguments) > len(positional) or not given.keys().isdisjoint(keywords):
            raise TypeError(f"{answer.__name__}() takes only {', '.join(positional)} by position, and each option once")
        return asker._ask(answer, cast(type[Q], kind), given | keywords)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = inspect.Signature([own, *options])
    method.__name__ = answer.__name__
    method.__doc__ = meaning
    return method
