"""Running, suspending and stopping child processes, and waiting for them."""

import os
import sys
import time

import psutil
import pytest

from gate.host import process
from gate.host.background import Abandoned, Cancelled, abandoned_when, run_in_background
from gate.host.waiting import poll

_WAIT_FOR_A_FILE = """
import os, sys, time
print(os.getpid(), flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
"""


def python(code, **options):
    return process.run([sys.executable, "-c", code], **{"env": {}, "seconds": 60} | options)


def test_the_streams_are_kept_apart_and_bad_bytes_do_no_harm():
    done = python("import os; os.write(1, b'out\\xff'); os.write(2, b'err'); os._exit(3)")
    assert done.status == 3
    assert done.ending == "exited"
    assert done.stdout == "out\ufffd"
    assert done.stderr == "err"


def test_a_child_reads_what_it_is_given_even_if_that_is_more_than_a_pipe_holds():
    text = "\N{GRAPES}\n" * 2**17
    assert process.run(["cat"], env={"PATH": os.defpath}, seconds=60, stdin=text).stdout == text


def test_a_tail_starts_on_a_whole_line():
    done = python("for n in range(50_000): print(f'line {n}')", limit=100, keep_tail=True)
    assert done.ok
    assert len(done.stdout) <= 100
    assert done.stdout.startswith("line ")
    assert done.stdout.endswith("line 49999\n")


def test_a_program_that_is_not_there_is_an_outcome_and_no_crash(tmp_path):
    done = process.run([tmp_path / "absent"], env={}, seconds=1)
    assert not done.ok
    assert done.status == 127


def test_leaving_a_background_block_stops_its_child():
    with run_in_background(lambda: python("import time; time.sleep(600)", seconds=600)) as work:
        pass
    with pytest.raises(Cancelled):
        work.result()


def test_a_poll_that_runs_out_gives_what_it_saw_last():
    seen = []
    polled = poll(lambda: seen.append(None) or len(seen), lambda _: False, seconds=0.05, interval=0.01)
    assert not polled.done
    assert polled.last == len(seen)
    assert polled.attempts == len(seen)


def test_text_reaches_a_child_as_utf_8_where_the_locale_cannot_spell_it(monkeypatch):
    monkeypatch.setattr(
        os, "fsencode", lambda text: text if type(text) is bytes else str(text).encode("ascii")
    )
    done = process.run(["/bin/sh", "-c", 'printf %s "$0 $NOTE"', "æ"], env={"NOTE": "größe"}, seconds=60)
    assert done.stdout == "æ größe"


def test_only_a_child_that_stays_counts_as_left():
    def left(script, linger):
        return process.run(["/bin/sh", "-c", script], env={}, seconds=60, linger=linger).left_children

    assert not left("sleep 0.1 &", 60)
    assert left("sleep 600 &", 0)


def test_lines_are_handed_over_whole_while_the_child_runs():
    lines = []
    script = "printf 'one\\ntw'; sleep 0.1; printf 'o\\n'; exec sleep 600"
    with pytest.raises(Abandoned), abandoned_when(lambda: len(lines) == 2):
        process.run(["/bin/sh", "-c", script], env={}, seconds=600, on_line=lines.append)
    assert lines == ["one", "two"]


def test_an_abandoned_child_gets_no_time_to_do_more(tmp_path):
    script = "trap 'touch more; exit' TERM; touch ready; sleep 600 & wait"
    with pytest.raises(Abandoned), abandoned_when((tmp_path / "ready").exists):
        process.run(["/bin/sh", "-c", script], env={"PATH": os.defpath}, cwd=tmp_path, seconds=600)
    assert not (tmp_path / "more").exists()


def test_a_child_is_suspended_for_as_long_as_it_may_not_run(tmp_path):
    pids, go_on = [], tmp_path / "go-on"

    def may_run():
        """Forbid the child to run until it has been seen to be suspended."""
        if pids and not go_on.exists() and psutil.Process(int(pids[0])).status() == psutil.STATUS_STOPPED:
            go_on.touch()
        assert time.monotonic() < give_up
        return not pids or go_on.exists()

    give_up = time.monotonic() + 60
    command = [sys.executable, "-c", _WAIT_FOR_A_FILE, go_on]
    assert process.run(command, env={}, seconds=60, on_line=pids.append, may_run=may_run).ok
