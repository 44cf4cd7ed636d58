"""Commands for `serve` to run, and a process whose output a test follows."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

from gate.host.waiting import wait_until
from tests.support.outcome import Outcome
from tests.support.wire import Client

POST = """
import http.client, os, sys
assert sys.argv[1] == f"--to={os.environ['DATAHUB_GMS_URL']}"
connection = http.client.HTTPConnection(os.environ["DATAHUB_GMS_URL"].removeprefix("http://"))
connection.request("POST", sys.argv[2], sys.argv[3])
print("answered", connection.getresponse().status)
"""


def posting(target, document):
    """Return the arguments of `serve` for a command that posts this document."""
    return ["--", sys.executable, "-IS", "-c", POST, "--to={gms}", target, json.dumps(document)]


def pushing(*proposals):
    """Return the arguments of `serve` for a command that sends these proposals asynchronously."""
    return posting("/aspects?action=ingestProposalBatch", {"proposals": proposals, "async": "true"})


class Background:
    """A command in a session of its own, as under a terminal. It prints to two files in its folder."""

    def __init__(self, command, folder, env):
        folder.mkdir(parents=True, exist_ok=True)
        self._out, self._err = folder / "stdout.txt", folder / "stderr.txt"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(200)

    @property
    def text(self):
        return self._out.read_text() + self._err.read_text()

    @property
    def url(self):
        """The first line that a `serve` without a command prints."""
        self.wait_for("is listening")
        return self._out.read_text().splitlines()[0]

    @contextmanager
    def client(self):
        client = Client(SimpleNamespace(url=self.url))
        with closing(client.connection):
            yield client

    def wait_for(self, text):
        wait_until(lambda: text in self.text or self.process.poll() is not None, 200)
        assert text in self.text

    def finish(self, *faults):
        self.process.wait(400)
        return Outcome(
            self.process.returncode, self._out.read_text(), self._err.read_text(), None, set(faults)
        )

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
