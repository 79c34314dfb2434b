"""Listening on a unix socket, and asking the kernel who is at the other end."""

import os
import socket
import struct
from pathlib import Path

from ledger.errors import InputError, Refusal

_MAX_PATH_BYTES = 107
_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid


def peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[1])


def listen(path: Path) -> socket.socket:
    """Any account may connect: roles decide what it gets. Replaces a dead process's socket."""
    if len(os.fsencode(path)) > _MAX_PATH_BYTES:
        raise InputError(
            f"{path}: too long for a socket, whose path holds at most {_MAX_PATH_BYTES} bytes. "
            "Use a shorter --home, or move the sockets under [paths] in config.toml"
        )
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                raise Refusal("conflict", f"{path}: another process is listening here already")
        path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
        path.chmod(0o666)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        raise InputError(f"{path}: cannot listen here: {error.strerror}") from None
    return listener
