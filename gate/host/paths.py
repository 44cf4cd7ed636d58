"""Where the bundled data and the cache are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(*parts: str) -> Path:
    """A file of compose/, fixtures/, locks/ or schemas/: inside an installed package, or beside it."""
    installed = _PACKAGE / "_data"
    return (installed if installed.is_dir() else _PACKAGE.parent).joinpath(*parts)


def cache_folder() -> Path:
    chosen = os.environ.get("GMS_GATE_CACHE")
    folder = Path(chosen).resolve() if chosen else platformdirs.user_cache_path("datahub-gms-gate")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
