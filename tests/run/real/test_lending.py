"""A lender and its borrowers on threads of this process, with a stand-in for the stack."""

import os
import queue
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from gate.findings import Code, GateError
from gate.host.waiting import wait_until
from gate.host.workspace import Workspace
from gate.run.real.lending import lender as lender_module
from gate.run.real.lending import loan as loan_module
from gate.run.real.lending.channel import Channel, listen
from gate.run.real.lending.lender import Lender
from gate.run.real.lending.loan import (
    PRIVATE_SOCKET,
    SHARED_SOCKET,
    LenderAddress,
    StackBusy,
    borrow,
    find_shared_lenders,
)
from gate.run.real.lending.messages import Borrow
from tests.support.lent_stand_in import StandInStack

NO_PROCESS = -1


class Lending:
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self.stack, self.said, self.waits = StandInStack(), [], queue.Queue()
        self.workspace = cleanup.enter_context(Workspace.new())
        self.threads = cleanup.enter_context(ThreadPoolExecutor(4))
        self.lender = Lender(self.stack, self.said.append)
        cleanup.callback(self.lender.stop)
        cleanup.callback(self.stack.may_reset.set)

    def run(self, name=SHARED_SOCKET):
        self.address = LenderAddress(self.workspace.path / name, self.stack.lock)
        self.ended = self.threads.submit(self.lender.run, listen(self.address.socket), outlives_failure=True)

    def borrow(self, name="first", pid=NO_PROCESS, yields=False):
        loan = borrow(self.address, Borrow(name, pid, yields), lambda waiting: self.waits.put(waiting.reason))
        self._cleanup.callback(give_back, loan)
        return loan

    def queue_up(self, name):
        """Return the future loan of a borrower that is now waiting, and the reason that it was given."""
        return self.threads.submit(self.borrow, name), self.waits.get(timeout=30)


@pytest.fixture
def lending(tmp_path, monkeypatch):
    (folder := tmp_path / ("longer than the address of a socket " * 3)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(lender_module, "_TICK_SECONDS", 0.01)
    with ExitStack() as cleanup:
        yield Lending(cleanup)


def give_back(loan, *urns):
    loan.give_back(list(urns), was_used=True)


def test_borrowers_get_the_stack_one_at_a_time_and_in_order(lending):
    lending.run()
    first = lending.borrow()
    second, reason = lending.queue_up("second")
    third, _ = lending.queue_up("third")
    assert reason == "the stack is lent to first"
    assert first.wanted_by() == "second"
    assert not second.done()
    give_back(first, "urn:1")
    assert second.result(30).wanted_by() == "third"
    assert not third.done()
    give_back(second.result(), "urn:\ud800")
    assert third.result(30).url == lending.stack.url
    assert lending.stack.calls == ["start", ("reset", "urn:1"), ("reset", "urn:\ud800")]


def test_the_stack_is_emptied_as_soon_as_a_borrower_is_killed(lending):
    lending.run()
    lending.borrow()._channel.close()
    assert wait_until(lambda: lending.stack.calls == ["start", ("reset",)], 30)


def test_a_stack_that_was_not_used_is_not_emptied(lending):
    lending.run()
    lending.borrow().give_back([], was_used=False)
    lending.borrow()
    assert lending.stack.calls == ["start"]


def test_a_process_can_borrow_again_at_once_although_the_lender_is_slow(lending, monkeypatch):
    answer_until_returned = Lender._answer_until_returned

    def notice_the_return_late(*arguments):
        answer_until_returned(*arguments)
        time.sleep(0.2)

    monkeypatch.setattr(Lender, "_answer_until_returned", notice_the_return_late)
    lending.run()
    give_back(lending.borrow(pid=os.getpid()))
    assert lending.borrow(pid=os.getpid()).url == lending.stack.url


def test_a_borrower_that_leaves_the_queue_loses_its_place(lending):
    lending.run()
    first = lending.borrow()
    leaving = Channel.connect(lending.address.socket)
    leaving.send(Borrow("leaving", NO_PROCESS))
    assert wait_until(lambda: first.wanted_by() == "leaving", 30)
    leaving.close()
    assert wait_until(lambda: first.wanted_by() is None, 30)


def test_a_restart_is_told_while_it_lasts_and_afterwards(lending, monkeypatch):
    lending.stack.restart_reason = "a row is left"
    lending.stack.may_reset.clear()
    lending.run()
    give_back(lending.borrow())
    assert wait_until(lambda: lending.said, 30)
    monkeypatch.setattr(loan_module, "_SILENT_WAIT_SECONDS", 0)
    second, reason = lending.queue_up("second")
    lending.stack.may_reset.set()
    assert reason == "the stack is restarting on new volumes, because a row is left"
    assert lending.said == [reason]
    assert second.result(30).restarted_because == "a row is left"


def test_a_stack_that_died_while_idle_is_restarted_before_it_is_lent(lending):
    lending.stack.problem = "mysql exited with 137"
    lending.run()
    loan = lending.borrow()
    assert loan.restarted_because == "mysql exited with 137"
    assert loan.trouble() is None


def test_a_loan_shows_the_servers_trouble_and_its_log(lending):
    lending.run()
    loan = lending.borrow()
    assert not loan.is_lost()
    lending.stack.problem = "kafka is paused"
    assert loan.is_lost()
    assert loan.trouble() == "kafka is paused"
    assert "Stand-in GMS listening" in loan.log()


def test_a_lender_that_stops_ends_the_loan_and_refuses_the_queue(lending):
    lending.stack.stop_findings = [Code.TEARDOWN.finding("a volume remains")]
    lending.run()
    first = lending.borrow()
    second, _ = lending.queue_up("second")
    lending.lender.stop()
    ended = lending.ended.result(30)
    assert first.trouble() == "the process that lends the stack has stopped"
    assert first.is_lost()
    assert [finding.code for finding in second.exception(30).findings] == ["server-down"]
    assert ended.teardown == lending.stack.stop_findings
    assert ended.borrowers == ["first"]


def test_a_stack_that_nobody_asks_for_is_never_started(lending):
    lending.run()
    assert list(find_shared_lenders()) == [lending.address]
    lending.lender.stop()
    lending.ended.result(30)
    assert lending.stack.calls == ["stop"]


def test_a_failed_start_is_told_to_every_borrower_and_not_repeated(lending):
    lending.stack.start_findings = [Code.PREFLIGHT.finding("there is no engine", output="none")]
    lending.run()
    for _ in range(2):
        with pytest.raises(GateError) as refusal:
            lending.borrow()
        assert refusal.value.findings == lending.stack.start_findings
    assert lending.stack.calls == ["start"]


def test_a_borrower_that_yields_does_not_queue(lending):
    lending.run()
    first = lending.borrow()
    with pytest.raises(StackBusy, match="lent to first"):
        lending.borrow("idle", yields=True)
    give_back(first)
    assert wait_until(lambda: ("reset",) in lending.stack.calls, 30)
    assert lending.borrow("idle", yields=True).url == lending.stack.url


def test_a_command_does_not_wait_for_the_process_that_started_it(lending):
    lending.run()
    holder = lending.borrow("the parent", os.getppid())
    with pytest.raises(GateError, match="lent to the parent, which started this command"):
        lending.borrow()
    give_back(holder)


@pytest.mark.parametrize(("name", "value"), [("PROTOCOL", 0), ("__version__", "0.0.1")])
def test_another_version_of_the_gate_is_not_borrowed_from(lending, monkeypatch, name, value):
    lending.run()
    assert list(find_shared_lenders()) == [lending.address]
    monkeypatch.setattr(lender_module, name, value)
    assert list(find_shared_lenders()) == []


@pytest.fixture
def link(lending, tmp_path, monkeypatch):
    """The link to a lender whose workspace is not in this process's TMPDIR."""
    monkeypatch.setenv("GMS_GATE_LENDERS", str(tmp_path))
    lending.run()
    lending.workspace.publish()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (link,) = tmp_path.glob("gms-gate-lender-*")
    return link


def test_a_lender_with_another_tmpdir_is_found_by_its_user_alone(lending, link, monkeypatch):
    assert list(find_shared_lenders()) == [lending.address]
    another_user = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: another_user)
    assert Workspace.all() == []


def test_a_link_to_a_folder_that_is_no_workspace_is_ignored(link, tmp_path):
    link.unlink()
    link.symlink_to(tmp_path)
    assert Workspace.all() == []


def test_the_link_to_a_workspace_that_is_gone_can_be_removed(lending, link):
    shutil.rmtree(lending.workspace.path)
    (dead,) = Workspace.all()
    dead.remove()
    assert not link.is_symlink()


def test_a_private_lender_is_not_found(lending):
    lending.run(PRIVATE_SOCKET)
    assert list(find_shared_lenders()) == []


def test_a_lender_whose_folder_others_can_enter_is_not_found(lending):
    lending.run()
    lending.workspace.path.chmod(0o710)
    assert list(find_shared_lenders()) == []


def test_another_users_lender_is_not_found(lending, monkeypatch):
    lending.run()
    another_user = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: another_user)
    assert list(find_shared_lenders()) == []


def test_the_socket_of_a_killed_lender_is_passed_over(lending):
    listen(lending.workspace.path / SHARED_SOCKET).close()
    assert list(find_shared_lenders()) == []


def test_a_server_that_is_not_on_loopback_is_refused(lending, monkeypatch):
    monkeypatch.setattr(StandInStack, "url", "http://datahub.invalid:8080")
    lending.run()
    with pytest.raises(GateError, match=r"not on 127\.0\.0\.1"):
        lending.borrow()
