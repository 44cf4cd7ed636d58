"""Runs inside the wheel's environment: python probe.py REPORT ENTRY_MODULE [MODULE...]."""

import importlib
import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path


def main(report: str, entry_module: str, *modules: str) -> None:
    if entry_module:
        importlib.import_module(entry_module)
    places = {f"the path entry {index}": entry for index, entry in enumerate(sys.path)}
    for name in modules:
        if spec := importlib.util.find_spec(name):
            places[f"the module {name}"] = next(
                iter(spec.submodule_search_locations or []), spec.origin or ""
            )
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file != __file__:  # multiprocessing gives this script a second name
            places[f"the module {name}"] = file
    # The standard library is the only thing outside the environment that may be used.
    library = Path(json.__file__).resolve().parents[1]
    homes = (Path(sys.prefix).resolve(), library)
    outside = {
        what: str(path)
        for what, place in places.items()
        if (path := Path(place).resolve()).exists()
        and Path(place).is_absolute()
        and (not any(map(path.is_relative_to, homes)) or path.is_relative_to(library / "site-packages"))
    }
    sdk = any(importlib.metadata.distributions(name="acryl-datahub"))
    sdk = sdk or "datahub.metadata.schema_classes" in sys.modules  # a vendored copy
    Path(report).write_text(json.dumps({"sdk": sdk, "outside": outside}))


if __name__ == "__main__":
    main(*sys.argv[1:])
