"""Resolves the official CLI's requirements to hash-pinned wheels, for each platform that the gate runs on."""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from gate.findings import Code
from gate.host.installer import run_uv

# uv's name for a platform, then its `sys_platform` and `platform_machine`.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x86_64"),
    "aarch64-unknown-linux-gnu": ("linux", "aarch64"),
    "x86_64-apple-darwin": ("darwin", "x86_64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
}
_FLAGS = ("--generate-hashes", "--only-binary=:all:", "--no-header", "--no-annotate", "--refresh")


def resolve_packages(requirement: str, python: str) -> list[dict[str, Any]]:
    """A package has a marker only where the platforms disagree about it."""
    hashes: dict[tuple[str, str], set[str]] = defaultdict(set)
    markers = defaultdict(list)
    for platform, (system, machine) in PLATFORMS.items():
        for name, version, rest in re.findall(
            r"(?m)^(\S+)==(\S+)(.*)", _compiled(requirement, python, platform)
        ):
            hashes[name, version].update(re.findall(r"--hash=sha256:(\w+)", rest))
            markers[name, version].append(f"(sys_platform == '{system}' and platform_machine == '{machine}')")
    return [
        {"name": name, "version": version, "sha256": sorted(hashes[name, version])}
        | ({"marker": " or ".join(where)} if len(where) < len(PLATFORMS) else {})
        for (name, version), where in sorted(markers.items())
    ]


def _compiled(requirement: str, python: str, platform: str) -> str:
    target = (f"--python={sys.executable}", f"--python-version={python}", f"--python-platform={platform}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cli.in").write_text(requirement)
        done = run_uv("pip", "compile", "cli.in", *target, *_FLAGS, cwd=Path(folder))
    if not done.ok:
        message = f"cannot resolve {requirement} for {platform}: the resolver {done.outcome}"
        raise Code.REGISTRY_FAILED.error(message, output=done.tail)
    return done.stdout.replace("\\\n", " ")
