"""Cutting a peer's bytes into lines, in bounded memory. No I/O."""

from ledger.event import MAX_REQUEST_BYTES

# Past this, a line is taken to have no end.
_ENDLESS_BYTES = 4 * MAX_REQUEST_BYTES


class Overlong(Exception):
    """Raised once for each line over the limit, as soon as it is over. The rest is dropped."""


class Lines:
    def __init__(self, limit: int = MAX_REQUEST_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._searched = 0
        self._skipped: int | None = None

    def __len__(self) -> int:
        return len(self._buffer)

    @property
    def endless(self) -> bool:
        return self._skipped is not None and self._skipped > _ENDLESS_BYTES

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> bytes | None:
        """The next line, or None until more has been fed."""
        end = self._buffer.find(b"\n", self._searched)
        if self._skipped is not None:
            self._skipped = self._skipped + len(self._buffer) if end < 0 else None
            self._drop(end)
            return None if end < 0 else self.take()
        if (len(self._buffer) if end < 0 else end) > self._limit:
            self._skipped = len(self._buffer) if end < 0 else None
            self._drop(end)
            raise Overlong
        if end < 0:
            self._searched = len(self._buffer)
            return None
        with memoryview(self._buffer) as view:
            line = bytes(view[:end])
        self._drop(end)
        return line

    def _drop(self, end: int) -> None:
        del self._buffer[: None if end < 0 else end + 1]
        self._searched = 0
