import shlex
import sys
from pathlib import Path

import pytest

from gate.host.venv import Venv
from tests.docs.walk_through import code_blocks
from tests.support.sample import ROOT

INSTALLS = [
    ("getting-started.md", "Install"),
    ("test-a-push.md", "With `serve`"),
    ("test-a-push.md", "With pytest"),
]


@pytest.fixture(scope="session")
def venv(once):
    """A new environment with all that the manual's walk-throughs tell their reader to install."""

    def install(folder):
        requirements = []
        for page, heading in INSTALLS:
            pip, verb, *named = shlex.split(code_blocks(page, heading)[0])
            assert [pip, verb] == ["pip", "install"]
            requirements += [ROOT if name == "./datahub-gms-gate" else name for name in named]
        made = Venv.create(folder, Path(sys._base_executable), with_pip=False)
        made.install(*requirements)
        made.confine_network()

    return Venv(once("walk-through", install))
