"""The camera's end of PTP/IP, on loopback. All numbers are little-endian."""

import json
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

from twinshot.core.errors import TwinshotError

HOST = "127.0.0.1"
OK = 0x2001
_HAS_DATA = 2
_CHUNK = 2**20
_MAX_PACKET = 2**20


class Packet(IntEnum):
    """The types of packet."""

    INIT, INIT_REPLY, INIT_EVENT, INIT_EVENT_REPLY, REFUSED, REQUEST, RESPONSE, EVENT, START_DATA, DATA = range(1, 11)
    LAST_DATA = 12
    STAGE = 0x7477
    """Ours: JSON by which the crew's doings, such as making haze, reach the simulated world."""


@dataclass(frozen=True)
class Reply:
    """The answer to one request."""

    code: int = OK
    data: bytes | None = None
    cut: bool = False
    """Hang up halfway through."""
    then: Callable[[], None] | None = None
    """Called once all of it has been sent."""


class Device(Protocol):
    """What a `Server` serves."""

    def admits(self) -> bool:
        """Whether a new connection is accepted."""

    def handle(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """Answer one request."""

    def stage(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Change the world before the lens."""


def text(value: str) -> bytes:
    """A string as PTP sends it."""
    encoded = f"{value}\0".encode("utf-16-le")
    return bytes([len(encoded) // 2]) + encoded if value else b"\0"


def array(*codes: int) -> bytes:
    """A list of 16-bit codes as PTP sends it."""
    return struct.pack(f"<I{len(codes)}H", len(codes), *codes)


def send(link: socket.socket, kind: int, body: bytes = b"") -> None:
    """Send one packet."""
    link.sendall(struct.pack("<II", len(body) + 8, kind) + body)


def receive(link: socket.socket, limit: int = _MAX_PACKET) -> tuple[int, bytes]:
    """The type and the body of the next packet."""

    def exactly(count: int) -> bytes:
        # Delayed acknowledgements would add 40 ms to most requests.
        if hasattr(socket, "TCP_QUICKACK"):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        data = link.recv(count, socket.MSG_WAITALL) if 0 < count <= limit else b""
        if len(data) != count:
            raise ConnectionResetError
        return data

    length, kind = struct.unpack("<II", exactly(8))
    return kind, exactly(length - 8)


class Server:
    """Serves a device on a port of loopback; 0 takes a free one."""

    def __init__(self, device: Device, port: int) -> None:
        self._device = device
        self._events: socket.socket | None = None
        self.port = port
        try:
            self._listen()
        except OSError as error:
            raise TwinshotError(f"The simulated camera cannot listen on port {port}: {error}. Give another.") from error

    def _listen(self) -> None:
        self._listener = listener = socket.create_server((HOST, self.port))
        self.port = listener.getsockname()[1]

        def accept() -> None:
            with suppress(OSError):
                while True:
                    threading.Thread(target=self._converse, args=(listener.accept()[0],), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def announce(self, event: int, parameter: int) -> None:
        """Send an event, if anyone is connected."""
        if self._events:
            with suppress(OSError):
                send(self._events, Packet.EVENT, struct.pack("<HII", event, 0xFFFFFFFF, parameter))

    def switch_off(self, seconds: float) -> None:
        """Stop listening for a while."""
        self.close()
        threading.Timer(seconds, self._listen).start()

    def close(self) -> None:
        """Stop listening."""
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _converse(self, link: socket.socket) -> None:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with link, suppress(OSError, ValueError, struct.error):
            kind, body = receive(link)
            if kind == Packet.STAGE:
                send(link, kind, json.dumps(self._device.stage(json.loads(body))).encode())
            elif kind == Packet.INIT_EVENT:
                self._events = link
                send(link, Packet.INIT_EVENT_REPLY)
                link.recv(1)
            elif kind != Packet.INIT or not self._device.admits():
                send(link, Packet.REFUSED, struct.pack("<I", 1))
            else:
                name = "twinshot\0".encode("utf-16-le")
                send(link, Packet.INIT_REPLY, struct.pack("<I16x", 1) + name + struct.pack("<I", 0x10000))
                while self._transact(link):
                    pass

    def _transact(self, link: socket.socket) -> bool:
        _, body = receive(link)
        phase, operation, number, *parameters = struct.unpack(f"<IHI{(len(body) - 10) // 4}I", body)
        serial, data = struct.pack("<I", number), b""
        if phase == _HAS_DATA:
            _, size = struct.unpack("<IQ", receive(link)[1])
            while len(data) < size:
                data += receive(link)[1][4:]
        reply = self._device.handle(operation, tuple(parameters), data)
        if reply.data is not None:
            send(link, Packet.START_DATA, serial + struct.pack("<Q", len(reply.data)))
            for start in range(0, len(reply.data) // (1 + reply.cut), _CHUNK):
                is_last = start + _CHUNK >= len(reply.data) and not reply.cut
                send(link, Packet.LAST_DATA if is_last else Packet.DATA, serial + reply.data[start : start + _CHUNK])
        if reply.cut:
            return False
        send(link, Packet.RESPONSE, struct.pack("<H", reply.code) + serial)
        if reply.then:
            reply.then()
        return True


def tell_stage(port: int, **changes: Any) -> dict[str, Any]:
    """Change the simulated world. Returns the truth about it."""
    deadline = time.monotonic() + 3  # It may be switched off.
    while True:
        try:
            with socket.create_connection((HOST, port)) as link:
                send(link, Packet.STAGE, json.dumps(changes).encode())
                return dict(json.loads(receive(link, 2**28)[1]))
        except (OSError, ValueError) as error:
            if time.monotonic() > deadline:
                raise TwinshotError(
                    f"No simulated camera answers on port {port}. Start one with `twinshot sim-camera`."
                ) from error
            time.sleep(0.05)
