"""The official CLI and SDK without their start-up, which is nine tenths of a small ingestion.

`serve` runs in the CLI's environment, imports the CLI once, and forks for every caller. `call` has a fork
run a script, with the caller's variables and output. warm_sdk.py puts the two to use.
"""

import marshal
import os
import socket
import sys

_PRELOADED = (
    "aiohttp",
    "datahub.entrypoints",
    "datahub.ingestion.fs.local_fs",
    "datahub.ingestion.source.file",
    "datahub.ingestion.sink.datahub_rest",
    "datahub.ingestion.reporting.datahub_ingestion_run_summary_provider",
)


def call(folder, *command):
    request = marshal.dumps([command, dict(os.environ), os.getcwd()])  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as connection:
        os.chdir(folder)  # a socket's path must be short
        connection.connect("socket")
        socket.send_fds(connection, [request], [1, 2])
        status = connection.recv(1)
    sys.exit(status[0] if status else 70)


def serve():
    """Serves until its standard input is closed. The SDK is imported only when the first caller comes."""
    import select
    import signal

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
        server.listen()
        print("ready", flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            if "datahub" not in sys.modules:
                _preload()
            with server.accept()[0] as connection:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _run_script(connection)


def _preload():
    import gc
    import importlib

    gc.disable()  # a collection would make each fork copy most of this process's memory
    for name in _PRELOADED:
        importlib.import_module(name)
    from datahub.ingestion.api.registry import PluginRegistry

    for found in gc.get_objects():
        if type(found) is PluginRegistry:
            len(found.mapping)  # reads the entry points of every installed package


def _run_script(connection):
    import runpy
    import threading
    import traceback

    import _gms_gate_guard

    def end_with_the_caller():
        connection.recv(1)
        os._exit(1)

    status = 1
    try:
        request, (out, err), _, _ = socket.recv_fds(connection, 2**16, 2)
        os.dup2(out, 1)
        os.dup2(err, 2)
        command, environment, folder = marshal.loads(request)
        os.environ.update(environment)
        os.chdir(folder)
        _gms_gate_guard.install()
        threading.Thread(target=end_with_the_caller, daemon=True).start()
        sys.argv = list(command)
        runpy.run_path(command[0], run_name="__main__")
        status = 0
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        else:
            status = end.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
            connection.send(bytes([status]))
        finally:
            os._exit(0)


if __name__ == "__main__":
    {"call": call, "serve": serve}[sys.argv[1]](*sys.argv[2:])
