"""Reports what a package loads from outside its environment. This script runs inside that environment.

Usage: python probe.py REPORT ENTRY_MODULE [MODULE...]
"""

import importlib
import importlib.metadata
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path


def main(report: str, entry_module: str, *modules: str) -> None:
    """Import the entry module, and write a JSON report on where Python finds code to the file `report`.

    It lists the modules and `sys.path` entries that are in neither the virtual environment nor the standard
    library, and says whether DataHub's SDK is installed or vendored.
    """
    if entry_module:
        importlib.import_module(entry_module)
    outside = _select_outside(_find_code_locations(modules))
    is_sdk_installed = any(importlib.metadata.distributions(name="acryl-datahub"))
    is_sdk_vendored = "datahub.metadata.schema_classes" in sys.modules
    Path(report).write_text(json.dumps({"sdk": is_sdk_installed or is_sdk_vendored, "outside": outside}))


def _find_code_locations(modules: Sequence[str]) -> dict[str, str]:
    """Return the path of each `sys.path` entry, named module and loaded module, by a description of it."""
    locations = {f"the path entry {index}": entry for index, entry in enumerate(sys.path)}
    for name in modules:
        if spec := importlib.util.find_spec(name):
            folders = list(spec.submodule_search_locations or [])
            locations[f"the module {name}"] = folders[0] if folders else spec.origin or ""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file != __file__:  # multiprocessing gives this script a second name
            locations[f"the module {name}"] = file
    return locations


def _select_outside(locations: dict[str, str]) -> dict[str, str]:
    """Return the real paths of the locations that are in neither the environment nor the standard library."""
    environment = Path(sys.prefix).resolve()
    library = Path(json.__file__).resolve().parents[1]
    outside = {}
    for description, location in locations.items():
        path = Path(location).resolve()
        if not path.exists() or not Path(location).is_absolute():
            continue
        is_inside = path.is_relative_to(environment) or path.is_relative_to(library)
        # The base interpreter's own site-packages lies within the standard library's folder.
        if not is_inside or path.is_relative_to(library / "site-packages"):
            outside[description] = str(path)
    return outside


if __name__ == "__main__":
    main(*sys.argv[1:])
