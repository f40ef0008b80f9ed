"""Functions that run compiled by Numba in a process that makes many lists, and as plain NumPy in any other.

Loading Numba takes most of a second and 100 MiB, which a one-off command or a writer would never win back.
"""

from collections.abc import Callable
from functools import update_wrapper
from hashlib import sha256
from inspect import getmodule, getsource
from typing import Any, Generic, Literal, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_kernels: list["Kernel[..., Any]"] = []
_helpers: dict[Callable[..., Any], Callable[..., Any]] = {}  # the source to compile for each


class Kernel(Generic[P, T]):
    def __init__(self, source: Callable[P, T], types: str, plain: Callable[P, T]) -> None:
        self.source = source
        self.types = types
        self.plain = plain
        self.run = plain
        update_wrapper(self, source)
        _kernels.append(self)

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> T:
        return self.run(*arguments, **named)


def kernel(types: str, plain: Callable[..., Any] | None = None) -> Callable[[Callable[P, T]], Kernel[P, T]]:
    """`types` has a word for each argument, such as `int64` or `float32[:]`.

    An array's word starts with `&` if it is written to, and with `~` if its cells may lie apart.
    A loop over single cells would be slow uncompiled, so such a kernel names the `plain` NumPy that stands for it.
    """
    return lambda source: Kernel(source, types, plain or source)


def helper(function: F) -> F:
    """Lets kernels call a function."""
    _helpers[function] = function
    return function


def compiled_as(loop: Callable[..., Any]) -> Callable[[F], F]:
    """For a helper whose NumPy is slow or unknown to Numba: compiled kernels call the `loop` in its place."""

    def declare(function: F) -> F:
        _helpers[function] = loop
        return function

    return declare


def are_compiled() -> bool:
    return _kernels[-1].run is not _kernels[-1].plain


def compile_all() -> None:
    """The first time takes up to a minute. After that Numba finds the code in its cache."""
    if are_compiled():
        return
    for function, source in _helpers.items():
        _teach(function, source)
    modules = dict.fromkeys(getmodule(source) or source for source in _helpers.values())
    version = sha256("".join(sorted(map(getsource, modules))).encode()).hexdigest()[:8]
    compiled = [_compiled(one, version) for one in _kernels]
    for one, function in zip(_kernels, compiled, strict=True):
        one.run = function


def _teach(function: Callable[..., Any], source: Callable[..., Any]) -> None:
    from numba.extending import overload

    overload(function, jit_options={"error_model": "numpy"}, strict=False)(lambda *_, **__: source)


def _compiled(one: Kernel[P, T], version: str) -> Callable[P, T]:
    """Numba's cache notices changes only to the kernel's own file, so its name gets the `version` of the helpers."""
    from numba import njit

    one.source.__qualname__ = f"{one.source.__name__}_{version}"
    types = tuple(map(_type, one.types.split()))
    try:
        compiled: Callable[P, T] = njit(types, cache=True, error_model="numpy")(one.source)
    except RuntimeError:  # there is no folder that it may write a cache to
        compiled = njit(types, error_model="numpy")(one.source)
    return compiled


def _type(word: str) -> object:
    from numba import types

    element = getattr(types, word.strip("&~[:,]"))
    layout: Literal["A", "C"] = "A" if "~" in word else "C"
    return types.Array(element, word.count(":"), layout, readonly="&" not in word) if ":" in word else element
