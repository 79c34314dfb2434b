"""One wall clock that a test can move, for itself and for every process that it starts."""

import os
import time
from datetime import UTC, datetime, timedelta

_SHIM = """
import time

_real = time.time_ns


def _shifted():
    with open({path!r}) as file:
        return _real() + int(file.read())


time.time_ns = _shifted
"""


class Calendar:
    """It starts just after midnight, UTC, on a coming Monday."""

    def __init__(self, directory, monkeypatch):
        directory.mkdir()
        self._file = directory / "offset"
        (directory / "sitecustomize.py").write_text(_SHIM.format(path=str(self._file)))
        monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
        now = datetime.now(UTC)
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        self.monday = midnight + timedelta(days=7 - now.weekday())
        self._offset = 0
        self.skip((self.monday - now).total_seconds() + 60)
        real = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + self._offset)

    def skip(self, seconds):
        self._offset += round(seconds * 1e9)
        draft = self._file.with_suffix(".new")
        draft.write_text(str(self._offset))
        draft.replace(self._file)

    def now(self):
        return datetime.fromtimestamp(time.time_ns() / 1e9, UTC)
