"""Keeps Python code off the network. The gate copies this file into its environments. It is not a sandbox.

GMS_GATE_PEER is the one `host:port` that may be reached; when it is empty, none may.
GMS_GATE_REFUSALS names a file that lists the attempts, because the code might swallow the error.
"""

import os
import sys
from typing import Any

_ADDRESS_EVENTS = ("socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto")
_LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname", "socket.getnameinfo")


def install() -> None:
    """Add an audit hook that blocks network access except to the `host:port` in GMS_GATE_PEER.

    If that variable is unset, do nothing. If it is empty, no address may be reached.
    """
    peer = os.environ.get("GMS_GATE_PEER")
    refusals = os.environ.get("GMS_GATE_REFUSALS")
    if peer is None:
        return

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        """Raise OSError for a socket event that is not allowed, and record it."""
        if event in _LOOKUP_EVENTS:
            target = str(arguments[0])
            allowed = target == peer.partition(":")[0]
        elif event in _ADDRESS_EVENTS and isinstance(arguments[1], tuple):
            target = f"{arguments[1][0]}:{arguments[1][1]}"
            # urllib3 binds [::1]:0 when it is imported, only to learn whether IPv6 works.
            allowed = target == peer or (event, target) == ("socket.bind", "::1:0")
        elif event == "socket.connect" and refusals:  # a Unix socket, where none at all is expected
            target = str(arguments[1])
            allowed = False
        else:
            return
        if not allowed:
            if refusals:
                with open(refusals, "a", encoding="utf-8") as file:  # noqa: PTH123
                    file.write(f"{event} {target}\n")
            raise OSError(f"gms-gate refused {event} {target}")

    sys.addaudithook(audit)
