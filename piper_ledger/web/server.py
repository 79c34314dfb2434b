"""The `serve` process: keep the views current, and answer accounts that hold a role."""

import asyncio
import signal
import sys
from typing import Any

import structlog
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from ledger.errors import Refusal
from ledger.roles import roles_of
from ledger.sockets import listen, peer_uid
from piper_ledger.home import Home
from piper_ledger.web.api import application, refused
from projections.follower import Follower

log = structlog.get_logger()


class _PeerAware(H11Protocol):
    """Puts the kernel's word on who is asking into each request's state."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state: dict[str, Any] = {"uid": peer_uid(transport.get_extra_info("socket"))}


def _for_role_holders(app: ASGIApp, follower: Follower) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        uid = scope["state"]["uid"]
        if roles_of(uid, follower.grants()):
            await app(scope, receive, send)
        else:
            message = (
                f"uid {uid} holds no role. An operator grants one under [roles] in config.toml"
            )
            await refused(Refusal("forbidden", message))(scope, receive, send)

    return guarded


def serve(home: Home) -> None:
    path = home.path("query_socket")
    # uvicorn raises the signal again once it has stopped; this lets the clean-up below run.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    with Follower(home.path("ledger"), home.path("views")) as follower, listen(path) as listener:
        config = uvicorn.Config(
            _for_role_holders(application(follower), follower),
            http=_PeerAware,
            ws="none",
            lifespan="off",
            log_level="warning",
            timeout_graceful_shutdown=5,
        )
        log.info("serve ready", socket=str(path))
        try:
            uvicorn.Server(config).run(sockets=[listener])
        finally:
            path.unlink(missing_ok=True)
