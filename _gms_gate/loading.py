"""Imports the gate into a project's own process, without taking the name `gate` away from that project.

If the name leads to the gate, it is imported as usual. Otherwise it is loaded under a private name, and the
`import` statements in its modules are redirected to that name.
"""

import builtins
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from _gms_gate import ROOT

_PACKAGE_FILE = Path(ROOT, "gate", "__init__.py")
_PRIVATE_NAME = "_gms_gate_package"


def import_from_gate(name: str) -> Any:
    """Import and return a module of the gate, given its name within the package, such as `cli.api`."""
    if _PRIVATE_NAME not in sys.modules:
        if _is_gate_ours():
            return import_module(f"gate.{name}")
        sys.meta_path.insert(0, _PrivateFinder())
    return import_module(f"{_PRIVATE_NAME}.{name}")


def _is_gate_ours() -> bool:
    """Return whether `import gate` gives this distribution's package. No module of that name is run."""
    try:
        spec = find_spec("gate")
    except ValueError:  # a mock in `sys.modules`
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve() == _PACKAGE_FILE.resolve())


class _PrivateFinder:
    """Finds the gate's modules under the private name."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Return how to load a module of the gate, or None for any other."""
        if name == _PRIVATE_NAME:
            spec = spec_from_file_location(name, _PACKAGE_FILE)
        elif name.startswith(f"{_PRIVATE_NAME}."):
            spec = PathFinder.find_spec(name, path)
        else:
            return None
        if spec and spec.origin:
            spec.loader = _RedirectingLoader(name, spec.origin)
        return spec


class _RedirectingLoader(SourceFileLoader):
    """Gives a module an `__import__` of its own, so that the project's imports stay as they are."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_redirected}
        super().exec_module(module)


def _import_redirected(
    name: str,
    global_names: Mapping[str, object] | None = None,
    local_names: Mapping[str, object] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    """Do what `__import__` does, but take `gate` to mean the package under the private name."""
    if level == 0 and name.partition(".")[0] == "gate":
        name = _PRIVATE_NAME + name.removeprefix("gate")
    return builtins.__import__(name, global_names, local_names, fromlist, level)
