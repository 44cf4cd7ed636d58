"""Copied into the gate's environments, to keep Python code there off the network. Not a sandbox.

GMS_GATE_PEER is the one `host:port` that may be reached; when it is empty, none may.
GMS_GATE_REFUSALS names a file that lists the attempts, which the code itself might shrug off.
"""

import os
import sys
from typing import Any

_BY_ADDRESS = ("socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto")
_BY_NAME = ("socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname", "socket.getnameinfo")


def install() -> None:
    peer, refusals = os.environ.get("GMS_GATE_PEER"), os.environ.get("GMS_GATE_REFUSALS")
    if peer is None:
        return

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _BY_NAME:
            target = str(arguments[0])
            allowed = target == peer.partition(":")[0]
        elif event in _BY_ADDRESS and isinstance(arguments[1], tuple):
            target = f"{arguments[1][0]}:{arguments[1][1]}"
            # urllib3 binds [::1]:0 when it is imported, only to learn whether IPv6 works.
            allowed = target == peer or (event, target) == ("socket.bind", "::1:0")
        elif event == "socket.connect" and refusals:  # a Unix socket, where none at all is expected
            target, allowed = str(arguments[1]), False
        else:
            return
        if not allowed:
            if refusals:
                with open(refusals, "a", encoding="utf-8") as file:  # noqa: PTH123
                    file.write(f"{event} {target}\n")
            raise OSError(f"gms-gate refused {event} {target}")

    sys.addaudithook(audit)
