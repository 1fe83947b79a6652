"""Ray is tested and timed in a network namespace that has only loopback."""

import fcntl
import socket
import struct

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def bring_up() -> None:
    """In a new namespace it is down."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
