"""The pytest plugin, which provides the `datahub_gms` fixture, its options and the marker `datahub_real`.

Every pytest run in the environment loads this file. So it imports the gate, and with it the gate's
dependencies, only when the fixture or the real server is asked for. The rest is in `gate.cli.pytest_plugin`.
"""

from __future__ import annotations  # An old pytest lacks some of these names, and must still start.

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from gate.cli.pytest_plugin.fixture import DataHubGms
    from gate.cli.pytest_plugin.lost_writes import LostWritePlugin

REAL_SESSION = "gms-gate-real"  # the name of a plugin that is registered only if the tests run on DataHub

_GROUP = "gms-gate"
_IMPORT_FAULT = "gms_gate_import_fault"  # an attribute of the config; an old pytest has no `stash`
_OLD_PLUGGY = "the fixture `datahub_gms` needs pluggy 1.2 or later: pip install --upgrade pytest pluggy"
# A project or another plugin may have an option of one of these names. Adding it twice would stop pytest.
_SHORT_OPTIONS: dict[str, dict[str, Any]] = {
    "--gms": {
        "dest": "gms_gate_server",
        "choices": ("real", "stand-in"),
        "help": "the server behind datahub_gms: DataHub itself, on Docker, or by default the stand-in",
    },
    "--datahub": {
        "dest": "gms_gate_datahub",
        "metavar": "VERSION",
        "help": "with --gms real: the release of DataHub; by default 1.7.0",
    },
}
_SHORT_OPTION_VALUE = re.compile(r"real|stand-in|v?\d+\.\d[\w.]*")
_SERVER_SETTING = re.compile(rb"\bgms[\"']?[ \t]*=[ \t]*[\"']")


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the options whose names are the gate's own."""
    group = parser.getgroup(_GROUP, "the fixture datahub_gms")
    for flag, dest, text in (
        ("--gms-lock", "gms_gate_lock", "another image lock, such as a mirror's"),
        ("--gms-upstream-compose", "gms_gate_compose", "DataHub's Compose file, in place of a download"),
    ):
        group.addoption(flag, dest=dest, metavar="PATH", help=f"with --gms real: {text}")
    group.addoption(
        "--gms-update-baseline",
        dest="gms_gate_update_baseline",
        action="store_true",
        help="accept the findings of the tests that pass into the `baseline` of [tool.gms-gate]",
    )


@pytest.hookimpl(hookwrapper=True)  # An old pluggy does not know `wrapper`.
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, object, None]:
    """Add `--gms` and `--datahub` once the conftest files are loaded, if they are given and still free."""
    known = early_config.known_args_namespace
    for flag, value in pairwise(args):
        # pytest has taken the value for a path, and would not look for conftest files in its `testpaths`.
        if flag in _SHORT_OPTIONS and _SHORT_OPTION_VALUE.fullmatch(value) and value in known.file_or_dir:
            known.file_or_dir.remove(value)
    yield
    given = {argument.partition("=")[0] for argument in args}
    for flag, attributes in _SHORT_OPTIONS.items():
        if (flag in given or known.help) and not _has_option(parser, flag):
            parser.getgroup(_GROUP).addoption(flag, **attributes)


def _has_option(parser: pytest.Parser, flag: str) -> bool:
    """Return whether a plugin or a conftest file has added this option. pytest has no public way to ask."""
    groups = [parser._anonymous, *parser._groups]
    return any(flag in option.names() for group in groups for option in group.options)


def pytest_configure(config: pytest.Config) -> None:
    """Register the marker and, if an option or the project's settings ask for it, prepare the real server."""
    config.addinivalue_line("markers", "datahub_real: needs DataHub itself, so runs only with `--gms real`")
    options = ("gms_gate_server", "gms_gate_datahub", "gms_gate_lock", "gms_gate_compose")
    has_option = any(config.getoption(name, None) is not None for name in options)
    if has_option or _may_choose_server(config.rootpath):
        try:
            _import_part("options").configure_server(config)
        except pytest.UsageError:
            raise
        except Exception as error:  # Only the tests that need a server suffer.
            setattr(config, _IMPORT_FAULT, _describe_import_fault(error))


def _import_part(name: str) -> Any:
    """Import and return a module of `gate.cli.pytest_plugin`."""
    from _gms_gate.loading import import_from_gate

    return import_from_gate(f"cli.pytest_plugin.{name}")


def _describe_import_fault(error: Exception) -> str:
    """Return the message for a test whose fixture is unusable, because the gate could not be loaded."""
    return (
        f"the fixture `datahub_gms` cannot load the gate: {type(error).__name__}: {error}\n"
        "Run `pip check`, and see that no module of the project has the name of one of the gate's"
        " dependencies."
    )


def _may_choose_server(root: Path) -> bool:
    """Return whether a pyproject.toml in or above this folder seems to set `gms` for the gate.

    This spares all other projects the import of the gate's settings.
    """
    for folder in (root, *root.parents):
        with suppress(OSError):
            file = folder / "pyproject.toml"
            text = file.read_bytes() if file.is_file() else b""
            if b"gms-gate" in text and _SERVER_SETTING.search(text):
                return True
    return False


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Skip the tests that are marked `datahub_real`, unless the server is DataHub itself."""
    # After a fault, DataHub may have been asked for, and a skip would hide that it did not run.
    if not config.pluginmanager.has_plugin(REAL_SESSION) and not hasattr(config, _IMPORT_FAULT):
        for item in items:
            if item.get_closest_marker("datahub_real"):
                item.add_marker(pytest.mark.skip(reason="needs DataHub itself: run pytest with `--gms real`"))


@pytest.fixture(scope="session")
def _datahub_gms_plugin(pytestconfig: pytest.Config) -> LostWritePlugin:
    """Open one URL for the pytest session, and return the plugin that fails tests for lost writes.

    There is only one, because the SDK remembers the first URL that it is given.
    """
    try:
        pytest.hookimpl(wrapper=True)
    except TypeError:
        raise pytest.fail.Exception(_OLD_PLUGGY, pytrace=False) from None
    if fault := getattr(pytestconfig, _IMPORT_FAULT, None):
        pytest.fail(fault, pytrace=False)
    try:
        plugin: LostWritePlugin = _import_part("lost_writes").start_plugin(pytestconfig)
    except ImportError as error:
        raise pytest.fail.Exception(_describe_import_fault(error), pytrace=False) from None
    return plugin


@pytest.fixture
def datahub_gms(_datahub_gms_plugin: LostWritePlugin) -> Iterator[DataHubGms]:
    """Give a test an empty DataHub, at `datahub_gms.url` and DATAHUB_GMS_URL.

    That is a stand-in, or with `--gms real` DataHub itself. It holds only the project's preloads.
    The test fails if it sends a write that DataHub would not keep.
    """
    with _datahub_gms_plugin.provide_fixture() as gms:
        yield gms
