"""What is kept of a service's log. The lines are invented, in the layout of GMS's."""

from gate.compose.server import shorten_log

FAILURE = [
    "10:00:01 [main] ERROR c.l.Upgrade - step two gave up",
    "java.lang.IllegalStateException: no such index",
    "Caused by: java.net.ConnectException: nobody listens",
]
FRAMES = [f"\tat com.example.Class.method(Class.java:{line})" for line in range(200)]
SHUTDOWN = [f"10:00:02 [hook] INFO  o.a.k.Client - closing {number}" for number in range(2000)]


def kept(log, **limits):
    return shorten_log("\n".join(log), **{"errors": 3, "lines": 2, "characters": 1000} | limits).splitlines()


def test_the_error_that_ended_a_service_outlives_its_shutdown():
    assert kept([*FAILURE[:2], *FRAMES, FAILURE[2], *FRAMES, *SHUTDOWN]) == [
        *FAILURE,
        "[...]",
        *SHUTDOWN[-2:],
    ]


def test_an_error_in_the_tail_is_not_repeated():
    assert kept([*SHUTDOWN, *FAILURE], lines=4) == [SHUTDOWN[-1], *FAILURE]


def test_it_stays_bounded_and_keeps_the_last_errors_with_their_root_causes():
    chain = [f"Caused by: a.NestedException: level {level}" for level in range(30)]
    log = [line for number in range(100) for line in (f"ERROR number {number}", *chain)]
    lines = kept([*log, *SHUTDOWN], errors=2)
    assert [line for line in lines if "ERROR" in line] == ["ERROR number 98", "ERROR number 99"]
    assert len(lines) == 21
    assert lines.count(chain[-1]) == 2
    assert len("".join(kept(["x" * 10**6]))) == 1000
