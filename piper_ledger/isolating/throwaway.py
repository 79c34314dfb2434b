"""An empty ledger for code under test, which starts only if that code turns to it.

A bench gives every world a ledger of its own, and most agents never use theirs. So the home holds
two sockets and nothing else; the first connection starts the real services in a private
directory, and is relayed to them.
"""

import contextlib
import os
import select
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from ledger.errors import Unavailable
from ledger.sockets import listen
from piper_ledger.home import Home
from piper_ledger.processes.new_home import create_home
from piper_ledger.processes.supervisor import Supervisor

_SERVICES = {"append_socket": ["writer"], "query_socket": ["writer", "serve"]}


@contextlib.contextmanager
def throwaway_ledger(directory: Path, uid: int) -> Iterator[None]:
    """Whoever can enter `directory` is this ledger's agent, and has no other role."""
    with contextlib.ExitStack() as stack:
        doors = {stack.enter_context(listen(Home(directory).path(s))): s for s in _SERVICES}
        stop, stopped = map(stack.enter_context, socket.socketpair())
        porter = threading.Thread(target=_admit, args=(doors, stopped), daemon=True)
        porter.start()
        stack.callback(porter.join)
        stack.callback(stop.close)
        yield


def _admit(doors: dict[socket.socket, str], stopped: socket.socket) -> None:
    with tempfile.TemporaryDirectory(prefix="piper-") as private:
        home = Home(private)
        home.config_file.write_text(f"[roles]\nagent = [{os.geteuid()}]\n")
        with Supervisor(home, subprocess.DEVNULL) as services:  # type: ignore[arg-type]
            while stopped not in (ready := select.select([stopped, *doors], [], [])[0]):
                for door in ready:
                    outer = door.accept()[0]
                    try:
                        _connect(outer, home, services, doors[door])
                    except (OSError, Unavailable):
                        outer.close()  # the client reports a ledger that it cannot reach


def _connect(outer: socket.socket, home: Home, services: Supervisor, name: str) -> None:
    if not home.path("ledger").exists():
        create_home(home, "throwaway")
    for service in _SERVICES[name]:
        if service not in services.children:
            services.start(service)
    inner = socket.socket(socket.AF_UNIX)
    inner.connect(str(home.path(name)))
    threading.Thread(target=_relay, args=(outer, inner), daemon=True).start()


def _relay(outer: socket.socket, inner: socket.socket) -> None:
    with outer, inner:
        requests = threading.Thread(target=_copy, args=(outer, inner), daemon=True)
        requests.start()
        _copy(inner, outer)
        requests.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
