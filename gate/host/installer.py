"""Runs uv with the user's index, proxy and certificate settings, pip's included."""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
import uv

from gate.findings import Code
from gate.host import process

INSTALL_SECONDS = 600

# The user's variables that uv may see.
_INHERITED = re.compile(
    r"(?i:(https?|all|no)_proxy)|PATH|(DY)?LD_LIBRARY_PATH|HOME|TMPDIR|LANG|NETRC|XDG_\w+"
    r"|SSL_CERT_(FILE|DIR)|SSL_CLIENT_CERT"
    r"|UV_(DEFAULT_INDEX|INDEX\w*|EXTRA_INDEX_URL|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|OFFLINE"
    r"|KEYRING_PROVIDER|CONFIG_FILE|NO_CONFIG|CACHE_DIR|NO_CACHE|HTTP_\w+)"
)
# uv's words for an index that could not be reached, as opposed to requirements that cannot be resolved.
_UNREACHABLE = re.compile(
    r"error sending request|Failed to fetch|HTTP status|network was disabled|Network connectivity is disabled"
    r"|authentication credentials|No space left|Permission denied|timed out"
)
_PIP_TO_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def run_uv(*arguments: str | Path, cwd: Path) -> process.Finished:
    """Run uv with these arguments and the user's pip index, proxy and certificate settings.

    This is for `uv pip install`, `uv pip compile` and `uv build`. `cwd` keeps a project's own uv.toml away.
    """
    pip = _read_pip_settings()
    command = [uv.find_uv_bin(), *arguments, *_uv_flags(pip)]
    return process.run(command, env=_uv_environment(pip), cwd=cwd, seconds=INSTALL_SECONDS, keep_tail=True)


def code_for_uv_failure(done: process.Finished, otherwise: Code) -> Code:
    """Return the finding code for a failed run of uv, which is `otherwise` unless the machine is at fault.

    That is `machine-error` if uv ran out of memory, and `install-failed` if it did not exit by itself, could
    not reach the package index, or could not write to the disk.
    """
    if done.out_of_memory:
        return Code.MACHINE_ERROR
    if done.ending != "exited" or _UNREACHABLE.search(done.stderr):
        return Code.INSTALL_FAILED
    return otherwise


def _uv_environment(pip: dict[str, str]) -> dict[str, str]:
    """Return uv's environment: pip's settings translated, and over them the user's own variables."""
    env = {uv_name: " ".join(pip[name].split()) for name, uv_name in _PIP_TO_UV.items() if pip.get(name)}
    if "REQUESTS_CA_BUNDLE" in os.environ:
        env.setdefault("SSL_CERT_FILE", os.environ["REQUESTS_CA_BUNDLE"])
    if "UV_EXTRA_INDEX_URL" in env:
        env["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # this is what an extra index means to pip
    env |= {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return env | {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", "UV_NO_PROGRESS": "1"}


def _uv_flags(pip: dict[str, str]) -> Iterator[str]:
    """Yield uv's flags for pip's `no-index` and `find-links` settings."""
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        yield "--no-index"
    for place in pip.get("find-links", "").split():
        if "://" in place:
            yield f"--find-links={place}"
            continue
        path = Path(place).expanduser()
        if path.exists():  # pip skips a missing folder, but uv would fail
            yield f"--find-links={path.resolve()}"


def _read_pip_settings() -> dict[str, str]:
    """Return the user's pip settings by option name, from pip's files and from the PIP_ variables."""
    parser = configparser.RawConfigParser(strict=False)
    for file in _pip_config_files():
        with suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8-sig")
    pairs: list[tuple[str, str]] = []
    for section in ("global", "install"):
        if section in parser:
            pairs += parser[section].items()
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            pairs.append((name.removeprefix("PIP_"), value))
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def _pip_config_files() -> list[Path]:
    """Return the files that pip reads its settings from, in pip's own order: a later file wins."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    folders = [platformdirs.site_config_path("pip"), Path("/etc")]
    if not (chosen and Path(chosen).exists()):
        folders += [Path.home() / ".pip", Path.home() / ".config/pip", platformdirs.user_config_path("pip")]
    folders.append(Path(sys.prefix))
    files = [folder / "pip.conf" for folder in folders]
    if chosen:
        files.append(Path(chosen))
    return files
