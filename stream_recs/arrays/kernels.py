"""Functions that run compiled by Numba in a process that makes many lists, and as plain NumPy in any other.

Loading Numba takes most of a second and 100 MiB, which a one-off command or a writer would never win back.
"""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_kernels: list["Kernel[..., Any]"] = []
_helpers: list[Callable[..., Any]] = []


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
    """`types` has a word for each argument, such as `int64`, `float32[:]`, or `&uint64[:,:]` if it is written to.

    A loop over single cells would be slow uncompiled, so such a kernel names the `plain` NumPy that stands for it.
    """
    return lambda source: Kernel(source, types, plain or source)


def helper(function: F) -> F:
    """Lets kernels call a function. It must be in their file, since Numba's cache notices changes to no other."""
    _helpers.append(function)
    return function


def are_compiled() -> bool:
    return _kernels[-1].run is not _kernels[-1].plain


def compile_all() -> None:
    """The first time takes some seconds. After that Numba finds the code in its cache."""
    if are_compiled():
        return
    from numba.extending import register_jitable

    while _helpers:
        register_jitable(error_model="numpy")(_helpers.pop())
    compiled = [_compiled(one) for one in _kernels]
    for one, function in zip(_kernels, compiled, strict=True):
        one.run = function


def _compiled(one: Kernel[P, T]) -> Callable[P, T]:
    from numba import njit

    types = tuple(map(_type, one.types.split()))
    try:
        compiled: Callable[P, T] = njit(types, cache=True, error_model="numpy")(one.source)
    except RuntimeError:  # there is no folder that it may write a cache to
        compiled = njit(types, error_model="numpy")(one.source)
    return compiled


def _type(word: str) -> object:
    from numba import types

    element = getattr(types, word.strip("&[:,]"))
    return types.Array(element, word.count(":"), "C", readonly="&" not in word) if ":" in word else element
