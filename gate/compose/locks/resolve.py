"""Look up the current value of each pin: the image digests, DataHub's commit and the CLI's packages."""

import json
import re
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from requests.utils import parse_dict_header

from gate.compose.locks import http
from gate.findings import Code
from gate.host.installer import run_uv
from gate.lockfile import Image, Upstream
from gate.text import sha256

GITHUB = "https://github.com"
GITHUB_RAW = "https://raw.githubusercontent.com"
DOCKER_HUB = "https://registry-1.docker.io"
_INDEX_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_MANIFEST_TYPES = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_REGISTRY_SIZE_LIMIT = 4 * 2**20  # what the distribution specification asks a client to take

# Maps uv's name for each platform that the gate runs on to its `sys_platform` and `platform_machine`.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x86_64"),
    "aarch64-unknown-linux-gnu": ("linux", "aarch64"),
    "x86_64-apple-darwin": ("darwin", "x86_64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
}
_COMPILE_FLAGS = ("--generate-hashes", "--only-binary=:all:", "--no-header", "--no-annotate", "--refresh")


# Images


def resolve_image(image: Image, docker_hub: str) -> Image:
    """Return the image with the digests that its tag has now, using the OCI distribution API."""
    repository = _Repository(repository_url(image.repository, docker_hub))
    # If fewer types are accepted, a registry answers 200 with one platform's manifest instead of the index.
    reply = repository.get(f"manifests/{image.tag}", ", ".join(_INDEX_TYPES + _MANIFEST_TYPES))
    digest = _verify_digest(reply, reply.headers.get("Docker-Content-Digest"))
    media_type = reply.headers.get("Content-Type", "").partition(";")[0].strip()
    if media_type not in _INDEX_TYPES + _MANIFEST_TYPES:
        raise http.request_error(reply.url, f"the answer is `{media_type}`, not an image index or manifest")
    try:
        manifest = json.loads(reply.body)
        if media_type in _INDEX_TYPES:
            found = [entry["digest"] for entry in manifest["manifests"] if _is_amd64(entry.get("platform"))]
        else:
            config_digest = _require_digest(manifest["config"]["digest"])
            config = repository.get(f"blobs/{config_digest}", "*/*")
            _verify_digest(config, config_digest)
            found = [digest] if _is_amd64(json.loads(config.body)) else []
        if len(found) != 1:
            raise http.request_error(reply.url, f"expected one linux/amd64 image, found {len(found)}")
        return replace(image, digest=digest, amd64_digest=_require_digest(found[0]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise http.request_error(reply.url, f"the answer is not a well-formed `{media_type}`") from None


def repository_url(repository: str, docker_hub: str) -> str:
    """Return the registry API's URL for an image repository."""
    if path := docker_hub_path(repository):
        return f"{docker_hub}/v2/{path}"
    host, _, name = repository.partition("/")
    scheme = "http" if http.is_loopback(f"//{host}") else "https"
    return f"{scheme}://{host}/v2/{name}"


def docker_hub_path(repository: str) -> str | None:
    """Return a repository's path on Docker Hub, such as `library/mysql`, or None if it is elsewhere.

    The name is read as Docker reads it: its first part is a registry only if it looks like a host.
    """
    host, _, name = repository.partition("/")
    looks_like_host = "." in host or ":" in host or host == "localhost"
    if not (name and looks_like_host):
        host, name = "docker.io", repository
    if host.removeprefix("index.") != "docker.io":
        return None
    return name if "/" in name else f"library/{name}"


@dataclass
class _Repository:
    """Reads from one repository of a registry, with an anonymous token if the registry asks for one."""

    url: str
    token: str | None = None

    def get(self, path: str, accept: str) -> http.Reply:
        """Fetch a path in the repository. After a 401, get a token and try once more."""
        reply = http.get(f"{self.url}/{path}", _REGISTRY_SIZE_LIMIT, accept=accept, token=self.token)
        if reply.status == 401:
            self.token = self._fetch_token(reply)
            reply = http.get(f"{self.url}/{path}", _REGISTRY_SIZE_LIMIT, accept=accept, token=self.token)
        return reply

    def _fetch_token(self, challenge: http.Reply) -> str:
        """Get an anonymous pull token from the server that a 401 reply names."""
        scheme, _, rest = challenge.headers.get("WWW-Authenticate", "").partition(" ")
        parameters = {name.lower(): value for name, value in parse_dict_header(rest).items() if value}
        if scheme.lower() != "bearer" or "realm" not in parameters:
            raise http.request_error(challenge.url, "the registry wants a login, and the gate has none")
        query = {"scope": f"repository:{self.url.partition('/v2/')[2]}:pull"}
        query |= {name: parameters[name] for name in ("scope", "service") if name in parameters}
        realm = parameters["realm"]
        separator = "&" if "?" in realm else "?"
        body = http.get(f"{realm}{separator}{urlencode(query)}", _REGISTRY_SIZE_LIMIT).content()
        try:
            answer = json.loads(body)
            token = answer.get("token") or answer["access_token"]
            return _require_match("[!-~]+", token)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise http.request_error(realm, "the answer holds no token") from None


def _verify_digest(reply: http.Reply, expected: str | None) -> str:
    """Return the digest of a reply's body, or raise an error if a different SHA-256 digest was expected."""
    digest = f"sha256:{sha256(reply.content())}"
    if expected and expected.startswith("sha256:") and expected != digest:
        raise http.request_error(reply.url, f"the answer hashes to {digest}, not to {expected}")
    return digest


def _is_amd64(platform: dict[str, Any] | None) -> bool:
    """Return whether a platform is plain linux/amd64, which is what Docker pulls by default.

    This excludes amd64/v2 images, and attestations, whose platform is unknown/unknown.
    """
    platform = platform or {}
    described = platform.get("os"), platform.get("architecture"), platform.get("variant") or "v1"
    return described == ("linux", "amd64", "v1")


def _require_digest(digest: str) -> str:
    """Return the text if it is a SHA-256 digest, and otherwise raise ValueError."""
    return _require_match("sha256:[0-9a-f]{64}", digest)


def _require_match(pattern: str, text: str) -> str:
    """Return the text if all of it matches the pattern, and otherwise raise ValueError."""
    if not re.fullmatch(pattern, text):
        raise ValueError(pattern)
    return text


# DataHub's source


def resolve_upstream(upstream: Upstream, github: str, github_raw: str) -> Upstream:
    """Return a copy of `upstream` with the commit that DataHub's release tag now has on GitHub.

    The copy also has the checksum of the Compose file at that commit.
    """
    commit = find_commit(upstream.repository, upstream.version, github)
    if commit is None:
        raise http.request_error(f"{github}/{upstream.repository}", f"there is no tag {upstream.version}")
    upstream = replace(upstream, commit=commit)
    compose = http.get(compose_file_url(upstream, github_raw), 2**20)
    return replace(upstream, compose_sha256=sha256(compose.content()))


def find_commit(repository: str, tag: str, github: str) -> str | None:
    """Return the commit that a tag of a GitHub repository has now, or None if there is no such tag."""
    # Ask for Git's own list of references, because CI runners share the REST API's anonymous quota.
    url = f"{github}/{repository}.git/info/refs?service=git-upload-pack"
    listing = http.get(url, 32 * 2**20).content().decode(errors="replace")
    if not re.search(r"[0-9a-f]{40}[ \t]refs/", listing):  # such as a proxy's login page
        raise http.request_error(url, "the answer is not a list of Git references")
    # A Git server puts a space before the name, and the file of `git update-server-info` a tab.
    pattern = rf"([0-9a-f]{{40}})[ \t]refs/tags/{re.escape(tag)}(\^\{{\}})?[\n\0]"
    targets = {suffix: target for target, suffix in re.findall(pattern, listing)}
    # An annotated tag is an object of its own, and Git lists its commit with the suffix `^{}`.
    return targets.get("^{}") or targets.get("")


def compose_file_url(upstream: Upstream, github_raw: str) -> str:
    """Return the address of DataHub's Compose file at the locked commit."""
    return f"{github_raw}/{upstream.repository}/{upstream.commit}/{upstream.compose_path}"


# The official CLI's packages


def resolve_packages(requirement: str, python: str) -> list[dict[str, Any]]:
    """Resolve a requirement with uv for every supported platform, and return each package's lock entry.

    An entry has the name, the version and the wheels' hashes. It also has an environment marker if only some
    platforms use that version.
    """
    hashes: dict[tuple[str, str], set[str]] = defaultdict(set)
    markers = defaultdict(list)
    for platform, (system, machine) in PLATFORMS.items():
        pins = _compile_requirement(requirement, python, platform)
        for name, version, rest in re.findall(r"(?m)^(\S+)==(\S+)(.*)", pins):
            hashes[name, version].update(re.findall(r"--hash=sha256:(\w+)", rest))
            markers[name, version].append(f"(sys_platform == '{system}' and platform_machine == '{machine}')")
    packages = []
    for (name, version), platform_markers in sorted(markers.items()):
        package = {"name": name, "version": version, "sha256": sorted(hashes[name, version])}
        if len(platform_markers) < len(PLATFORMS):
            package["marker"] = " or ".join(platform_markers)
        packages.append(package)
    return packages


def _compile_requirement(requirement: str, python: str, platform: str) -> str:
    """Run `uv pip compile` for one platform, and return its output with each package on a single line."""
    target = (f"--python={sys.executable}", f"--python-version={python}", f"--python-platform={platform}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cli.in").write_text(requirement)
        done = run_uv("pip", "compile", "cli.in", *target, *_COMPILE_FLAGS, cwd=Path(folder))
    if not done.ok:
        message = f"cannot resolve {requirement} for {platform}: the resolver {done.outcome}"
        raise Code.REGISTRY_FAILED.error(message, output=done.tail)
    return done.stdout.replace("\\\n", " ")
