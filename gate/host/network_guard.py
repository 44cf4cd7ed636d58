"""Keeps Python code off the network. The gate copies this file into its environments. It is not a sandbox.

GMS_GATE_PEER is the one `host:port` that may always be reached; it may be empty.
GMS_GATE_NETWORK is the profile's `network`. `forbidden` refuses Unix sockets too, and `loopback` lets the
code listen, and reach the servers that it started itself.
GMS_GATE_WORKSPACE names the folder of the run, and so marks the run's processes.
GMS_GATE_REFUSALS names a file that lists the attempts, because the code might swallow the error.

It runs on Python 3.8 too, and at every start, so it imports nothing more until it must.
"""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from typing import Any

_ADDRESS_EVENTS = ("socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto")
_LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname", "socket.getnameinfo")
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1", "", "0.0.0.0", "::")
_TCP_LISTEN = "0A"  # the state in Linux's tables of sockets


class _Refused(ConnectionRefusedError):
    """The error of a refused call. Code that waits for its own server to start expects this kind."""


def install() -> None:
    """Add an audit hook that refuses what the variables do not allow. Without GMS_GATE_PEER, do nothing."""
    peer = os.environ.get("GMS_GATE_PEER")
    if peer is None:
        return
    guard = _Guard(peer)
    sys.addaudithook(guard.audit)
    if guard.network == "loopback":
        _return_refusals_from_connect_ex()


def is_local(host: str) -> bool:
    """Return whether a name or an address means this machine's loopback, or all of its addresses."""
    parts = host.split(".")
    is_loopback = len(parts) == 4 and parts[0] == "127" and all(map(str.isdigit, parts))
    return is_loopback or host.lower() in _LOCAL_NAMES


class _Guard:
    """Decides on each socket event of this process."""

    def __init__(self, peer: str) -> None:
        self.network = os.environ.get("GMS_GATE_NETWORK", "blocked")
        self._peer = peer
        self._workspace = os.environ.get("GMS_GATE_WORKSPACE", "")
        self._log = os.environ.get("GMS_GATE_REFUSALS")
        self._logged: set[str] = set()
        self._bound_paths: set[str] = set()

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Raise OSError for a socket event that is not allowed, and record it."""
        if event in _LOOKUP_EVENTS:
            target = _as_text(arguments[0][0] if isinstance(arguments[0], tuple) else arguments[0])
            allowed = self._allows_lookup(target)
        elif event not in _ADDRESS_EVENTS or arguments[1] is None:  # None: the socket is connected already
            return
        elif isinstance(arguments[1], tuple):
            host, port = _as_text(arguments[1][0]), arguments[1][1]
            target = f"{host}:{port}"
            allowed = self._allows_address(event, arguments[0], host, port)
        else:
            target = _as_text(arguments[1])
            allowed = self._allows_unix_socket(event, target)
        if not allowed:
            self._refuse(f"{event} {target}")

    def _allows_lookup(self, host: str) -> bool:
        """Return whether a name or an address may be looked up."""
        if self._peer and host == self._peer.partition(":")[0]:
            return True
        return self.network == "loopback" and is_local(host)

    def _allows_address(self, event: str, sock: Any, host: str, port: int) -> bool:
        """Return whether an Internet socket may be bound to this address, or may send to it."""
        # urllib3 binds [::1]:0 when it is imported, only to learn whether IPv6 works.
        if f"{host}:{port}" == self._peer or (event, host, port) == ("socket.bind", "::1", 0):
            return True
        if self.network != "loopback" or not is_local(host):
            return False
        if event == "socket.bind":
            return True
        import socket

        protocol = "tcp" if sock.type == socket.SOCK_STREAM else "udp"
        if os.path.exists("/proc/net/tcp"):  # noqa: PTH110
            return is_own_port_by_proc(protocol, port, self._workspace)
        return is_own_port_by_lsof(protocol, port)

    def _allows_unix_socket(self, event: str, path: str) -> bool:
        """Return whether a Unix socket may be bound to this path, or may send to it."""
        if self.network == "blocked":
            return True
        if self.network == "forbidden":
            return event != "socket.connect"
        if not path.startswith("\0"):  # That is a name in Linux's abstract namespace, and no file.
            path = os.path.realpath(path)
        if event == "socket.bind":
            if path.startswith("\0") or not os.path.lexists(path):
                self._bound_paths.add(path)
            return True
        return path in self._bound_paths or path.startswith(os.path.realpath(self._workspace) + os.sep)

    def _refuse(self, attempt: str) -> None:
        """Record an attempt once, and raise its error."""
        if self._log and attempt not in self._logged:
            self._logged.add(attempt)
            with open(self._log, "a", encoding="utf-8", errors="backslashreplace") as file:  # noqa: PTH123
                file.write(f"{attempt}\n")
        if self.network == "loopback":
            raise _Refused(errno.ECONNREFUSED, f"gms-gate refused {attempt}: it is not the producer's own")
        raise OSError(f"gms-gate refused {attempt}")


def is_own_port_by_proc(protocol: str, port: int, workspace: str) -> bool:
    """Return whether something listens on a port, and only processes of this run do, as Linux tells it."""
    listeners = set()
    for table in (protocol, f"{protocol}6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:  # noqa: PTH123
            for fields in map(str.split, rows):
                if fields[1].endswith(f":{port:04X}") and (protocol == "udp" or fields[3] == _TCP_LISTEN):
                    listeners.add(f"socket:[{fields[9]}]")
    if not listeners:  # A packet filter may still pass the port on, as Docker's does.
        return False
    for pid in (str(os.getpid()), *filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
        with suppress(OSError):  # The process has ended, or is another user's.
            if _is_of_this_run(pid, workspace):
                listeners -= _list_open_files(pid)
        if not listeners:
            return True
    return False


def _is_of_this_run(pid: str, workspace: str) -> bool:
    """Return whether a process is in this one's session or, as a daemon would be, has the run's variable."""
    if os.getsid(int(pid)) == os.getsid(0):
        return True
    with open(f"/proc/{pid}/environ", "rb") as file:  # noqa: PTH123
        return os.fsencode(f"GMS_GATE_WORKSPACE={workspace}") in file.read().split(b"\0")


def _list_open_files(pid: str) -> set[str]:
    """Return what the file descriptors of a process lead to."""
    files = set()
    for descriptor in os.listdir(f"/proc/{pid}/fd"):  # noqa: PTH208
        with suppress(OSError):  # It was closed meanwhile.
            files.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))  # noqa: PTH115
    return files


def is_own_port_by_lsof(protocol: str, port: int) -> bool:
    """Return whether something listens on a port, and only processes of this session do, as lsof tells it."""
    import subprocess

    state = ["-sTCP:LISTEN"] if protocol == "tcp" else []
    command = ["lsof", "-nPt", f"-i{protocol}:{port}", *state]
    with suppress(OSError, subprocess.TimeoutExpired):
        found = subprocess.run(command, env={"PATH": "/usr/sbin:/usr/bin"}, capture_output=True, timeout=10)
        return {os.getsid(int(pid)) for pid in found.stdout.split()} == {os.getsid(0)}
    return False


def _return_refusals_from_connect_ex() -> None:
    """Make `connect_ex` return a refusal as it does any other, for code that polls its server with it."""
    import socket

    connect_ex = socket.socket.connect_ex

    def connect_or_return_error(sock: socket.socket, address: Any) -> int:
        try:
            return connect_ex(sock, address)
        except _Refused:
            return errno.ECONNREFUSED

    socket.socket.connect_ex = connect_or_return_error  # type: ignore[assignment, method-assign]


def _as_text(name: object) -> str:
    """Return a host or a path as text. The socket module also takes bytes, and None for no host."""
    if isinstance(name, (bytes, bytearray)):
        return os.fsdecode(bytes(name))
    return "" if name is None else str(name)
