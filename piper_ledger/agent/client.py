"""The Python client."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self, TypedDict, Unpack

from piper_ledger.agent import asking, wire
from piper_ledger.agent.scrubbing import Scrubber
from piper_ledger.home import Home


class Receipt(NamedTuple):
    """Proof of a durable append. A `duplicate` was stored before, and this is its first receipt."""

    id: str
    seq: int
    hash: str
    duplicate: bool


class Fields(TypedDict, total=False):
    """What every method takes besides its kind's own body."""

    id: str | None
    source: str | None
    stream: str | None
    at: str | datetime | None
    parents: Sequence[str] | None
    support: Sequence[Sequence[str]] | None
    about: str | None
    supersedes: str | None
    meta: Mapping[str, Any] | None


def _given(**values: Any) -> dict[str, Any]:
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in values.items()
        if value is not None
    }


class Client:
    """Appends events and asks queries. One client may be shared by threads and across forks.

    `source` and `stream` go on every event that names none. `roles` narrows what the connection
    may do. While the writer is away, an append is retried for `retry_for` seconds, unchanged, so
    it is never stored twice. `timeout` bounds the wait for each reply.
    """

    def __init__(
        self,
        *,
        home: str | os.PathLike[str] | None = None,
        source: str | None = None,
        stream: str | None = None,
        roles: Sequence[str] | None = None,
        timeout: float = 60.0,
        retry_for: float = 5.0,
    ) -> None:
        self._home = Home(home)
        self._defaults = _given(source=source, stream=stream)
        self._timeout = timeout
        self._scrubber = Scrubber.for_home(self._home)
        self._wire = wire.Wire(self._home, roles, timeout, retry_for)

    def append(self, event: Mapping[str, Any]) -> Receipt:
        """Append one event. Returns once it is on disk."""
        return self.append_many([event])[0]

    def append_many(self, events: Iterable[Mapping[str, Any]]) -> list[Receipt]:
        """Append up to 10,000 events, all or none."""
        batch = [wire.complete({**self._defaults, **event}) for event in events]
        reply = self._wire.request(self._scrubber.encode(batch, wire.encode))
        return [Receipt(r["id"], r["seq"], r["hash"], r["duplicate"]) for r in reply["receipts"]]

    def query(self, name: str, /, **parameters: Any) -> dict[str, Any]:
        """Ask a query. The answer is what its command prints with --json."""
        return asking.ask(self._home, name, parameters, self._timeout)

    def evidence(
        self, origin: str, content: Any, *, version: str | None = None, **fields: Unpack[Fields]
    ) -> Receipt:
        """Record something observed: where it came from, and a snapshot of it."""
        body = {**_given(origin=origin, version=version), "content": content}
        return self._record("evidence", body, fields)

    def claim(
        self,
        text: str | None = None,
        *,
        relation: Mapping[str, Any] | None = None,
        confidence: float | None = None,
        query_type: str | None = None,
        basis: str | None = None,
        **fields: Unpack[Fields],
    ) -> Receipt:
        """Record a conclusion. Give it `support`, so that it falls when its premises do."""
        body = _given(
            text=text, relation=relation, confidence=confidence, query_type=query_type, basis=basis
        )
        return self._record("claim", body, fields)

    def predict(
        self,
        text: str,
        probability: float,
        *,
        within: float | None = None,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        criterion: Mapping[str, Any] | None = None,
        category: str | None = None,
        **fields: Unpack[Fields],
    ) -> Receipt:
        """Record a prediction whose window ends `within` seconds from now, or at `end`."""
        if (within is None) == (end is None):
            raise TypeError("predict() takes either within= (seconds) or end= (a time)")
        if within is not None:
            end = datetime.now(UTC) + timedelta(seconds=within)
        body = _given(
            text=text,
            probability=probability,
            window=_given(start=start, end=end),
            criterion=criterion,
            category=category,
        )
        return self._record("prediction", body, fields)

    def tool_call(
        self,
        tool: str,
        status: str = "ok",
        *,
        args: Any = None,
        result: Any = None,
        error: str | None = None,
        duration_ms: float | None = None,
        cost: Mapping[str, Any] | None = None,
        **fields: Unpack[Fields],
    ) -> Receipt:
        """Record one call of a tool, with its result."""
        body = _given(tool=tool, status=status, args=args, result=result, error=error)
        return self._record("tool", body | _given(duration_ms=duration_ms, cost=cost), fields)

    def message(
        self,
        role: str,
        text: str,
        *,
        duration_ms: float | None = None,
        cost: Mapping[str, Any] | None = None,
        **fields: Unpack[Fields],
    ) -> Receipt:
        """Record one turn of a conversation."""
        body = _given(role=role, text=text, duration_ms=duration_ms, cost=cost)
        return self._record("message", body, fields)

    def marker(
        self, url: str | None = None, text: str | None = None, **fields: Unpack[Fields]
    ) -> Receipt:
        """Record a write to another system that carries a causal marker."""
        return self._record("marker", _given(url=url, text=text), fields)

    def support(
        self, about: str, support: Sequence[Sequence[str]], /, **fields: Unpack[Fields]
    ) -> Receipt:
        """Give an earlier event further sets of premises, each of which suffices."""
        return self._record("support", {}, {**fields, "about": about, "support": support})

    def retract(self, about: str, /, reason: str, **fields: Unpack[Fields]) -> Receipt:
        """Withdraw an event. What rested on it alone goes stale."""
        return self._record("retraction", {"reason": reason}, {**fields, "about": about})

    def dispute(self, about: str, /, reason: str, **fields: Unpack[Fields]) -> Receipt:
        """Object to a prediction's result. It stays scored until an operator rules."""
        return self._record("dispute", {"reason": reason}, {**fields, "about": about})

    def close(self) -> None:
        """Close idle connections. The client opens new ones if it is used again."""
        self._wire.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(self, kind: str, body: dict[str, Any], fields: Fields) -> Receipt:
        event = _given(**fields)
        if "meta" in event:
            body["meta"] = event.pop("meta")
        return self.append({"kind": kind, **event, "body": body})
