"""Serve the stand-in until SIGTERM or SIGINT, logging to stdout."""

import argparse
import signal
import sys
from pathlib import Path

from gate.model.schema.avro import read_schema
from gate.model.standin import Request, Response, StandIn

# The manual documents this module as the place from which a test imports them, to inject faults.
__all__ = ["Request", "Response", "StandIn"]

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}


def main() -> None:
    """Parse the command line, start the stand-in, and stop it when a stop signal arrives."""
    parser = argparse.ArgumentParser(prog="stand-in", description=__doc__)
    parser.add_argument("--schema", type=Path, required=True, help="the SDK's datahub/metadata/schema.avsc")
    parser.add_argument("--host", default="127.0.0.1", help="an IPv4 address to listen on")
    parser.add_argument("--port", type=int, default=0, help="0 takes a free port")
    options = parser.parse_args()
    # Block the signals before any thread exists, so that only `sigwait` receives them. This also works
    # as a container's PID 1.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        server = StandIn(read_schema(options.schema), options.host, options.port)
        server.journal.echo = sys.stdout
        server.start()
    except (OSError, OverflowError, ValueError) as error:
        parser.exit(2, f"The stand-in cannot start: {error}\n")
    signal.sigwait(STOP_SIGNALS)
    server.stop()


if __name__ == "__main__":
    main()
