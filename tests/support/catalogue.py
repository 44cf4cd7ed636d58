"""Fails a run of the whole suite unless, for every finding code, a test that provokes it has passed."""

import os

import pytest


class Catalogue:
    """It goes by the tests' reports, so a skipped test proves nothing, on whichever worker it was skipped."""

    def __init__(self, codes):
        self._unproven, self._wanting_docker = set(codes), set()

    def pytest_collection_modifyitems(self, items):
        for item in items:
            item.user_properties += [("fault", mark.args[0]) for mark in item.iter_markers("fault")]

    def pytest_runtest_logreport(self, report):
        codes = {value for name, value in report.user_properties if name == "fault"}
        if report.when == "call" and report.passed:
            self._unproven -= codes
        elif report.skipped and "docker" in report.keywords and not os.environ.get("GMS_GATE_REQUIRE_DOCKER"):
            self._wanting_docker |= codes

    def pytest_sessionfinish(self, session):
        lacking = self._unproven - self._wanting_docker
        if lacking and _ran_everything(session.config) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter, config):
        if not _ran_everything(config):
            return
        if excused := self._unproven & self._wanting_docker:
            terminalreporter.line(f"Not proven without Docker: {', '.join(sorted(excused))}", yellow=True)
        if lacking := self._unproven - self._wanting_docker:
            terminalreporter.line(f"FAILED: no passing test provokes {', '.join(sorted(lacking))}", red=True)


def _ran_everything(config):
    narrowed = any(
        config.getoption(name, None)
        for name in ("keyword", "markexpr", "deselect", "ignore", "lf", "collectonly")
    )
    is_worker = hasattr(config, "workerinput")
    return config.args == config.getini("testpaths") and not narrowed and not is_worker
