"""The signals that `auto` blends. Each module here defines one, as `SIGNAL`, and is found by being here."""

from importlib import import_module
from pkgutil import iter_modules

from stream_recs.read.definitions import Signal

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
SIGNALS: list[Signal] = [module.SIGNAL for module in _MODULES]
MEANINGS = {module.SIGNAL.name: (module.__doc__ or "").partition(".")[0] for module in _MODULES}  # for the dashboard
