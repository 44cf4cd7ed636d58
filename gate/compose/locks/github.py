"""Resolves DataHub's release tag to a commit, and that commit's Compose file to a checksum."""

import re
from dataclasses import replace

from gate.compose.locks import http
from gate.lockfile import Upstream
from gate.text import sha256

GITHUB = "https://github.com"
GITHUB_RAW = "https://raw.githubusercontent.com"


def resolve_upstream(upstream: Upstream, github: str, github_raw: str) -> Upstream:
    # Git's own list of references: the REST API's anonymous quota is shared by a CI runner's neighbours.
    url = f"{github}/{upstream.repository}.git/info/refs?service=git-upload-pack"
    pattern = rf"([0-9a-f]{{40}}) refs/tags/{re.escape(upstream.version)}(\^\{{\}})?[\n\0]"
    listing = http.get(url, 32 * 2**20).content().decode(errors="replace")
    found = {bool(peeled): commit for commit, peeled in re.findall(pattern, listing)}
    if not found:
        raise http.refused(url, f"there is no tag {upstream.version}")
    commit = found.get(True) or found[False]  # an annotated tag is an object that points at the commit
    compose = http.get(f"{github_raw}/{upstream.repository}/{commit}/{upstream.compose_path}", 2**20)
    return replace(upstream, commit=commit, compose_sha256=sha256(compose.content()))
