import os

import pytest

from stream_recs.api.events import TYPES
from stream_recs.api.settings import Settings
from stream_recs.files.logs.reader import Reading, read_logs
from stream_recs.files.logs.watcher import Watcher


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a log, with mapping options."""

    def from_content(content, **mapping):
        (path := tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (0, 0))
        return next(read_logs([path], TYPES, Reading.of(Settings(), {"mapping": mapping}), Watcher()))

    return from_content
