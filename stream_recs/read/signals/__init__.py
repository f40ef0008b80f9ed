"""The signals that `auto` blends. Each module here defines one, as `SIGNAL`, and is found by being here."""

from importlib import import_module
from pkgutil import iter_modules

from stream_recs.read.definitions import Signal

SIGNALS: list[Signal] = [import_module(f"{__name__}.{module.name}").SIGNAL for module in iter_modules(__path__)]
