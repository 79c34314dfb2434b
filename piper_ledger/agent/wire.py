"""The client's side of append.sock: encoding, pooled connections, and retries."""

import json
import os
import socket
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from piper_ledger.errors import Refused, Unreachable
from piper_ledger.home import Home

_RETRYABLE = ("busy", "storage")

# NaN and lone surrogates are sent on, for the writer to refuse with the name of their field.
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def complete(event: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give an event that has no id its id and time, once, so that a retry is a duplicate.

    An event that brings its id gets no time: sending it again tomorrow must be a duplicate too.
    """
    if event.get("id") is not None:
        return event
    now = datetime.now(UTC)
    id = f"{int(now.timestamp() * 1000):012x}{os.urandom(8).hex()}"
    return {**event, "id": id, "at": event.get("at") or now.isoformat().replace("+00:00", "Z")}


def encode(request: Any) -> bytes:
    try:
        return _encode(request).encode(errors="backslashreplace") + b"\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("invalid", f"the event cannot be written as JSON: {error}") from None


def accepted(reply: dict[str, Any]) -> dict[str, Any]:
    if reply.get("ok") is False and "error" in reply:
        error = reply["error"]
        raise Refused(error["code"], error["message"], error.get("index"))
    return reply


class Connection:
    def __init__(self, path: str, roles: Sequence[str] | None, timeout: float) -> None:
        self.pid = os.getpid()
        self._socket = socket.socket(socket.AF_UNIX)
        self._received = bytearray()
        try:
            self._socket.settimeout(timeout)
            self._socket.connect(path)
            if roles is not None:
                self.send(encode({"hello": {"v": 1, "roles": list(roles)}}))
                accepted(self.receive())
        except BaseException:
            self.close()
            raise

    def send(self, line: bytes) -> None:
        self._socket.sendall(line)

    def receive(self) -> dict[str, Any]:
        while (end := self._received.find(b"\n")) < 0:
            data = self._socket.recv(65_536)
            if not data:
                raise ConnectionResetError("the writer closed the connection")
            self._received += data
        reply: dict[str, Any] = json.loads(self._received[:end].decode())
        del self._received[: end + 1]
        return reply

    def close(self) -> None:
        self._socket.close()

    __del__ = close


class Wire:
    """Each thread borrows a connection of its own, so their appends can share one commit.

    It holds no lock, so a fork cannot copy one that is taken.
    """

    def __init__(
        self, home: Home, roles: Sequence[str] | None, timeout: float, retry_for: float
    ) -> None:
        self._home = home
        self._roles = roles
        self._timeout = timeout
        self._retry_for = retry_for
        self._idle: list[Connection] = []

    def request(self, line: bytes) -> dict[str, Any]:
        """Send one request until it is answered, or the time for retries is up."""
        give_up, pause = None, 0.01
        while True:
            try:
                return accepted(self._exchange(line))
            except (OSError, Refused) as error:
                if isinstance(error, Refused) and error.code not in _RETRYABLE:
                    raise
                # The first retry is free: a pooled connection may be to a writer since restarted.
                if give_up is None:
                    give_up = time.monotonic() + self._retry_for
                    continue
                if time.monotonic() + pause > give_up:
                    if isinstance(error, Refused):
                        raise
                    raise self._unreachable(error) from None
            time.sleep(pause)
            pause = min(2 * pause, 0.5)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _exchange(self, line: bytes) -> dict[str, Any]:
        connection = self._borrow()
        try:
            connection.send(line)
            reply = connection.receive()
        except BaseException as error:
            # Its reply may still come, and would be taken for the next request's.
            connection.close()
            if isinstance(error, OSError):
                self.close()
            raise
        self._idle.append(connection)
        return reply

    def _borrow(self) -> Connection:
        try:
            while (connection := self._idle.pop()).pid != os.getpid():
                connection.close()  # inherited through a fork: the parent goes on using it
        except IndexError:
            return Connection(str(self._home.path("append_socket")), self._roles, self._timeout)
        return connection

    def _unreachable(self, error: OSError) -> Unreachable:
        first = "" if self._home.config else f"{self._home.command('init')} && "
        return Unreachable(
            f"the writer is not answering on {self._home.path('append_socket')} "
            f"({error.strerror or error}). Start it with: {first}{self._home.command('up')}"
        )
