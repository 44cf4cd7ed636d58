"""The official CLI without its start-up, which is nine tenths of a small ingestion.

`serve` runs in the CLI's environment, imports the CLI once, and forks it for every caller. `call` stands
where the `datahub` executable does. Tests that start the gate as a process still use that executable.
"""

import json
import os
import socket
import sys
import threading

_PRELOADED = (
    "datahub.entrypoints",
    "datahub.ingestion.source.file",
    "datahub.ingestion.sink.datahub_rest",
    "datahub.ingestion.reporting.datahub_ingestion_run_summary_provider",
)


def call(address, *arguments):
    with socket.socket(socket.AF_UNIX) as connection:
        os.chdir(address)  # a socket's path must be short
        connection.connect("socket")
        socket.send_fds(connection, [json.dumps([arguments, dict(os.environ)]).encode()], [1, 2])
        status = connection.recv(1)
    sys.exit(status[0] if status else 70)


def serve():
    import importlib
    import select
    import signal

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
        server.listen()
        for name in _PRELOADED:
            importlib.import_module(name)
        print("ready", flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as connection:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _become_the_cli(connection)


def _become_the_cli(connection):
    import _gms_gate_guard
    from datahub.entrypoints import main

    def end_with_the_caller():
        connection.recv(1)
        os._exit(1)

    status = 70
    try:
        message, (out, err), _, _ = socket.recv_fds(connection, 2**16, 2)
        os.dup2(out, 1)
        os.dup2(err, 2)
        arguments, environment = json.loads(message)
        os.environ.update(environment)
        _gms_gate_guard.install()
        threading.Thread(target=end_with_the_caller, daemon=True).start()
        sys.argv = ["datahub", *arguments]
        main()
        status = 0
    except SystemExit as end:
        status = end.code or 0
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        connection.send(bytes([status]))
        os._exit(0)


if __name__ == "__main__":
    {"call": call, "serve": serve}[sys.argv[1]](*sys.argv[2:])
