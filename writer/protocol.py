"""One connection's side of the line protocol, with no I/O."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ValidationError

from ledger import encoding
from ledger.errors import Refusal
from ledger.event import MAX_REQUEST_BYTES, MAX_REQUEST_EVENTS, read_event
from ledger.kinds.fields import Strict, explain
from ledger.kinds.kind import Event
from ledger.roles import Role
from writer.order import Sequencer

Reply = dict[str, Any]


class _Greeting(Strict):
    v: Literal[1] = 1
    roles: list[Role] | None = None


class _Hello(Strict):
    hello: _Greeting


class Conversation:
    """Turns the bytes that a peer sends into a reply for each line, in order."""

    def __init__(self, uid: int, roles: tuple[Role, ...]) -> None:
        self.uid = uid
        self.roles = roles
        self._partial = bytearray()
        self._skipping = False

    def receive(self, data: bytes, sequencer: Sequencer) -> Iterator[Reply]:
        """No reply may be sent before the sequencer's group has been committed."""
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = b"".join((self._partial, end)) if self._partial else end
            self._partial.clear()
            if self._skipping:
                self._skipping = False
            elif len(line) > MAX_REQUEST_BYTES:
                yield _too_large().as_reply()
            elif line := line.strip():
                yield self._answer(line, sequencer)
        if not self._skipping:
            self._partial += rest
        if len(self._partial) > MAX_REQUEST_BYTES:
            self._partial.clear()
            self._skipping = True
            yield _too_large().as_reply()

    def _answer(self, line: bytes, sequencer: Sequencer) -> Reply:
        try:
            if not self.roles:
                raise Refusal(
                    "forbidden",
                    f"this connection of uid {self.uid} holds no role. An operator grants one "
                    "under [roles] in config.toml and restarts the writer",
                )
            request = _parse(line)
            if isinstance(request, dict) and "hello" in request:
                return self._greet(request)
            receipts = sequencer.submit(_read_events(request), self.uid, self.roles)
        except Refusal as refusal:
            return refusal.as_reply()
        return {"ok": True, "receipts": receipts}

    def _greet(self, request: dict[str, Any]) -> Reply:
        # Requests may be pipelined behind a hello, so one that fails must leave no role behind.
        held, self.roles = self.roles, ()
        try:
            wanted = _Hello.model_validate(request).hello.roles
        except ValidationError as error:
            raise Refusal("invalid", explain(error)) from None
        self.roles = tuple(role for role in held if wanted is None or role in wanted)
        if not self.roles:
            raise Refusal("forbidden", f"hello.roles: uid {self.uid} holds only {', '.join(held)}")
        return {"ok": True, "receipts": [], "v": 1, "roles": self.roles}


def _too_large() -> Refusal:
    return Refusal(
        "too_large", "a request holds at most 16 MiB and 10,000 events. Send smaller batches"
    )


def _parse(line: bytes) -> Any:
    try:
        return encoding.parse(line)
    except encoding.BadJson as error:
        index, path = 0, error.path
        if path and isinstance(path[0], int):
            index, path = path[0], path[1:]
        raise Refusal(
            "too_large" if isinstance(error, encoding.TooDeep) else "invalid",
            str(encoding.BadJson(error.problem, path)),
            index,
        ) from None


def _read_events(request: Any) -> list[Event]:
    submitted = request if isinstance(request, list) else [request]
    if len(submitted) > MAX_REQUEST_EVENTS:
        raise _too_large()
    events: list[Event] = []
    try:
        events.extend(map(read_event, submitted))
    except Refusal as refusal:
        refusal.index = len(events)
        raise
    return events
