"""The socket between a process that forks workers and the one that gives it orders."""

from __future__ import annotations

import os
import socket
from collections.abc import Sequence
from typing import Any, NoReturn

from .job import decode, encode

MOST_DESCRIPTORS = 4


class Link:
    """The two ends take turns, so no more than one line is on its way."""

    def __init__(self, fd: int) -> None:
        self._socket = socket.socket(fileno=fd)
        self._socket.set_inheritable(False)
        self._socket.setblocking(True)

    @classmethod
    def pair(cls) -> tuple[Link, Link]:
        one, other = socket.socketpair()
        return cls(one.detach()), cls(other.detach())

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.sendall(encode([kind, fields]).encode("utf-8", "surrogatepass") + b"\n")

    def receive(self) -> tuple[str, dict[str, Any]]:
        """The kind is empty once the other end is gone."""
        chunks = [b""]
        while not chunks[-1].endswith(b"\n"):
            try:
                chunks.append(self._socket.recv(1 << 16))
            except ConnectionError:
                return "", {}
            if not chunks[-1]:
                return "", {}
        kind, fields = decode(b"".join(chunks).decode("utf-8", "surrogatepass"))
        return kind, fields

    def send_descriptors(self, fds: Sequence[int]) -> None:
        socket.send_fds(self._socket, [b"j"], fds)

    def receive_descriptors(self) -> list[int]:
        """Ends this process if there will be no more."""
        try:
            byte, fds, _, _ = socket.recv_fds(self._socket, 1, MOST_DESCRIPTORS)
        except ConnectionError:
            leave()
        if not byte:
            leave()
        return fds


def leave() -> NoReturn:
    """The exit handlers of what was imported belong to the workers."""
    os._exit(0)
