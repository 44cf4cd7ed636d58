"""Fails a test whose writes the server did not keep."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from gate._codes import Code, Finding, GateError
from gate._fixture import DataHubGms
from gate._report.prose import explain
from gate._sdk.schema import load_schema
from gate._standin import StandIn
from gate._standin.push import environment, findings
from gate._steps import most_telling


class Referee:
    def __init__(self, server: StandIn) -> None:
        self._server = server
        self._allowed: set[Code] = set()
        self._told: set[Finding] | None = None  # None between the tests that use the server

    @classmethod
    @contextmanager
    def serving(cls, config: pytest.Config) -> Iterator["Referee"]:
        try:
            schema = load_schema()
        except GateError as error:
            raise pytest.fail.Exception(explain(error.findings), pytrace=False) from None
        with StandIn(schema) as server:
            config.pluginmanager.register(referee := cls(server))
            yield referee
            config.pluginmanager.unregister(referee)

    @contextmanager
    def test(self) -> Iterator[DataHubGms]:
        self._server.reset()
        self._allowed, self._told = set(), set()
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment(self._server.url).items():
                patch.setenv(name, value)
            yield DataHubGms(self._server, self._allowed)
        try:
            self._judge()  # other fixtures may have written while they were torn down
        finally:
            self._told = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """A loss is the test's own failure, and not an error in its teardown."""
        try:
            yield
        except BaseException:
            if losses := self._new_losses():  # which may be why it failed
                item.add_report_section("call", "datahub_gms", explain(losses))
            raise
        self._judge()

    def _judge(self) -> None:
        if losses := self._new_losses():
            pytest.fail(f"DataHub would not keep what this test sent.\n{explain(losses)}", pytrace=False)

    def _new_losses(self) -> list[Finding]:
        """To write an aspect twice is how a test sets the scene, so `overwritten` is no loss here."""
        if self._told is None:
            return []
        new = [each for each in findings(self._server) if each not in self._told]
        self._told.update(new)
        new = [each for each in new if each.code not in self._allowed | {Code.OVERWRITTEN}]
        for finding in new:
            if finding.code is Code.NOT_MODELLED:
                warnings.warn(finding.message, stacklevel=1)
        return most_telling([finding for finding in new if finding.severity == "error"])
