"""The errors that callers are meant to handle. Each message names its cause and is fit to show."""


class StreamRecsError(Exception):
    """The base of them all."""


class InputError(StreamRecsError, ValueError):
    """A query or request is wrong. Nothing was changed."""


class SettingsError(StreamRecsError):
    """A setting is unknown, out of range or at odds with the stored ones."""


class LogError(StreamRecsError):
    """A file cannot be read as a log, or would count events twice."""


class StoreError(StreamRecsError):
    """Redis cannot serve the call now. It may later."""
