"""The writer's one thread: read from every ready peer, commit once, then answer them all.

Whatever arrives during one sync is picked up by the next turn and shares its commit.
"""

import select
import signal
import socket
import sqlite3
import time
from dataclasses import dataclass, field

import orjson
import structlog

from ledger.errors import Refusal
from ledger.roles import Grants, roles_of
from ledger.sockets import peer_uid
from writer.commit import Store
from writer.order import Sequencer
from writer.protocol import Conversation, Reply
from writer.sign import Notary

_READ_BYTES = 1024 * 1024
_MAX_UNREAD_REPLY_BYTES = 8 * 1024 * 1024
_SIGN_WITHIN_S = 0.5

log = structlog.get_logger()


@dataclass
class _Peer:
    socket: socket.socket
    conversation: Conversation
    unsent: bytearray = field(default_factory=bytearray)
    finished: bool = False
    watching: int = select.EPOLLIN


class Server:
    def __init__(
        self,
        listener: socket.socket,
        grants: Grants,
        sequencer: Sequencer,
        store: Store,
        notary: Notary,
    ) -> None:
        self._listener = listener
        self._grants = grants
        self._sequencer = sequencer
        self._store = store
        self._notary = notary
        self._poll = select.epoll()
        self._peers: dict[int, _Peer] = {}
        self._sign_at: float | None = None
        self._stopping = False

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT. The turn under way is finished and answered."""
        alarm, woken = socket.socketpair()
        with alarm, woken, self._poll:
            alarm.setblocking(False)
            signal.set_wakeup_fd(alarm.fileno())
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, self._stop)
            self._listener.setblocking(False)
            self._poll.register(self._listener, select.EPOLLIN)
            self._poll.register(woken, select.EPOLLIN)
            log.info("writer ready", size=self._store.tree.size)
            while not self._stopping:
                self._turn()
            signal.set_wakeup_fd(-1)
        for peer in self._peers.values():
            peer.socket.close()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _turn(self) -> None:
        wait = None if self._sign_at is None else max(0, self._sign_at - time.monotonic())
        answers: list[tuple[_Peer, list[Reply]]] = []
        for descriptor, _ in self._poll.poll(wait):
            if peer := self._peers.get(descriptor):
                answers.append((peer, self._receive(peer)))
            elif descriptor == self._listener.fileno():
                self._accept()
        failure = self._commit()
        for peer, replies in answers:
            for reply in replies:
                peer.unsent += orjson.dumps(failure or reply, option=orjson.OPT_APPEND_NEWLINE)
            self._send(peer)
        self._sign_when_due()

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError as error:
            log.warning("cannot accept", error=error.strerror)
            return
        connection.setblocking(False)
        uid = peer_uid(connection)
        conversation = Conversation(uid, roles_of(uid, self._grants))
        self._peers[connection.fileno()] = _Peer(connection, conversation)
        self._poll.register(connection, select.EPOLLIN)

    def _receive(self, peer: _Peer) -> list[Reply]:
        if not peer.watching & select.EPOLLIN:
            return []
        try:
            data = peer.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        peer.finished = not data
        # The last line may lack its newline. If it was cut short it is not JSON, and is refused.
        replies = list(peer.conversation.receive(data or b"\n", self._sequencer))
        for reply in replies:
            if not reply["ok"]:  # not the message: it may quote a body
                log.info("refused", uid=peer.conversation.uid, code=reply["error"]["code"])
        return replies

    def _commit(self) -> Reply | None:
        """The reply that every request of this turn gets instead, if the commit fails."""
        try:
            self._store.commit(self._sequencer.take_group())
        except sqlite3.Error as error:
            log.error("commit failed", error=str(error))
            self._sequencer.rewind()
            return Refusal("storage", f"the ledger cannot be written: {error}. Retry").as_reply()
        return None

    def _send(self, peer: _Peer) -> None:
        try:
            if peer.unsent:
                del peer.unsent[: peer.socket.send(peer.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            peer.finished = True
            peer.unsent.clear()
        reading = not peer.finished and len(peer.unsent) < _MAX_UNREAD_REPLY_BYTES
        watching = (select.EPOLLIN if reading else 0) | (select.EPOLLOUT if peer.unsent else 0)
        if not watching:
            del self._peers[peer.socket.fileno()]
            peer.socket.close()
        elif watching != peer.watching:
            peer.watching = watching
            self._poll.modify(peer.socket, watching)

    def _sign_when_due(self) -> None:
        if self._sign_at is not None and time.monotonic() >= self._sign_at:
            self._sign_at = None
            try:
                self._notary.sign(self._store.tree)
            except OSError as error:
                log.error("cannot save the checkpoint", error=error.strerror)
        if self._sign_at is None and self._store.tree.size > self._notary.signed_size:
            self._sign_at = time.monotonic() + _SIGN_WITHIN_S
