"""A stand-in in the place of the Compose stack, so that lending can be tested without Docker."""

import textwrap
import threading

from gate.findings import Code
from gate.lockfile import IMAGE_LOCK, ImageLock
from gate.model.sdk.schema import load_schema
from gate.run.real.stack import ResetOutcome
from tests.support.faulty import Faulty
from tests.support.sample import ROOT

_SITECUSTOMIZE = """
import sys
if "gate.cli.lender_process" in "".join(sys.orig_argv[2:3]):
    sys.path.append({root!r})
    from gate.findings import Code
    from gate.run.real import stack as module
    from tests.support.lent_stand_in import StandInStack

    def build(request, observer):
        stack = StandInStack(request.lock)
        exec({source!r}, {{"stack": stack, "server": stack.stand_in, "Code": Code}})
        return stack

    module.ReusableStack = build
"""


class StandInStack:
    """Has the interface of `ReusableStack`, and of its `Server` too. Its fields make it fail."""

    poll_seconds, settle_seconds, lag_is_exact = 0.02, 0.0, True

    def __init__(self, lock=None):
        self.lock = ImageLock.read(lock or IMAGE_LOCK)
        self.stand_in = Faulty(load_schema())
        self.server = self
        self.logs, self.notes = {}, []
        self.start_findings, self.stop_findings = [], []
        self.restart_reason = self.problem = None
        self.may_reset = threading.Event()
        self.may_reset.set()
        self.calls = []

    @property
    def url(self):
        return self.stand_in.url

    def start(self):
        self.calls.append("start")
        self.stand_in.start()
        return self.start_findings

    def reset(self, touched_urns, idle_seconds=0, on_restart=lambda reason: None):
        self.calls.append(("reset", *touched_urns))
        reason, self.problem = self.restart_reason or self.problem, None
        if reason:
            on_restart(reason)
        if not self.may_reset.wait(60):
            raise Code.OUT_OF_TIME.error("the test never let the reset end")
        self.stand_in.reset()
        return ResetOutcome(reason, [], 0.0)

    def stop(self):
        self.calls.append("stop")
        self.stand_in.stop()
        return self.stop_findings

    def trouble(self, *, health=False):
        return self.problem

    def is_lost(self):
        return self.problem is not None

    def is_watched(self):
        return True

    def log(self):
        return self.stand_in.log()


def lender_variables(folder, source=""):
    """Return the variables under which a lender lends a stand-in, and only within this folder.

    The lender first runs `source`, in which `stack` is the `StandInStack`, and `server` its `Faulty`.
    """
    for name in ("python", "tmp"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    code = _SITECUSTOMIZE.format(root=str(ROOT), source=textwrap.dedent(source))
    (folder / "python/sitecustomize.py").write_text(code)
    temporary = str(folder / "tmp")
    return {"PYTHONPATH": str(folder / "python"), "TMPDIR": temporary, "GMS_GATE_LENDERS": temporary}
