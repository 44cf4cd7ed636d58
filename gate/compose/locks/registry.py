"""Resolves an image's tag over the OCI distribution API."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from requests.utils import parse_dict_header

from gate.compose.locks import http
from gate.lockfile import Image
from gate.text import sha256

DOCKER_HUB = "https://registry-1.docker.io"
INDEXES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
MANIFESTS = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_LIMIT = 4 * 2**20  # what the distribution specification asks a client to take


def resolve_image(image: Image, docker_hub: str) -> Image:
    """The image with the digests that its tag has now."""
    repository = _Repository(repository_url(image.repository, docker_hub))
    # Offered fewer types, a registry answers 200 with one platform's manifest in place of the index.
    reply = repository.get(f"manifests/{image.tag}", ", ".join(INDEXES + MANIFESTS))
    digest = _digest_of(reply, reply.headers.get("Docker-Content-Digest"))
    media_type = reply.headers.get("Content-Type", "").partition(";")[0].strip()
    if media_type not in INDEXES + MANIFESTS:
        raise http.refused(reply.url, f"the answer is `{media_type}`, not an image index or manifest")
    try:
        manifest = json.loads(reply.body)
        if media_type in INDEXES:
            found = [entry["digest"] for entry in manifest["manifests"] if _is_amd64(entry.get("platform"))]
        else:
            named = _well_formed(manifest["config"]["digest"])
            _digest_of(config := repository.get(f"blobs/{named}", "*/*"), named)
            found = [digest] if _is_amd64(json.loads(config.body)) else []
        if len(found) != 1:
            raise http.refused(reply.url, f"expected one linux/amd64 image, found {len(found)}")
        return replace(image, digest=digest, amd64_digest=_well_formed(found[0]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise http.refused(reply.url, f"the answer is not a well-formed `{media_type}`") from None


def repository_url(repository: str, docker_hub: str) -> str:
    """Reads a name as Docker does: its first part is a registry only if it looks like a host."""
    host, _, name = repository.partition("/")
    if not (name and ("." in host or ":" in host or host == "localhost")):
        host, name = "docker.io", repository
    if host.removeprefix("index.") == "docker.io":
        return f"{docker_hub}/v2/{name if '/' in name else f'library/{name}'}"
    return f"{'http' if http.is_loopback(f'//{host}') else 'https'}://{host}/v2/{name}"


@dataclass
class _Repository:
    url: str
    token: str | None = None

    def get(self, path: str, accept: str) -> http.Reply:
        reply = http.get(f"{self.url}/{path}", _LIMIT, accept=accept, token=self.token)
        if reply.status == 401:
            self.token = self._token_for(reply)
            reply = http.get(f"{self.url}/{path}", _LIMIT, accept=accept, token=self.token)
        return reply

    def _token_for(self, challenge: http.Reply) -> str:
        scheme, _, rest = challenge.headers.get("WWW-Authenticate", "").partition(" ")
        given = {name.lower(): value for name, value in parse_dict_header(rest).items() if value}
        if scheme.lower() != "bearer" or "realm" not in given:
            raise http.refused(challenge.url, "the registry wants a login, and a refresh is anonymous")
        query = {"scope": f"repository:{self.url.partition('/v2/')[2]}:pull"}
        query |= {name: given[name] for name in ("scope", "service") if name in given}
        realm = given["realm"]
        body = http.get(f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}", _LIMIT).content()
        try:
            answer = json.loads(body)
            token = answer.get("token") or answer["access_token"]
            return _matching("[!-~]+", token)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise http.refused(realm, "the answer holds no token") from None


def _digest_of(reply: http.Reply, claimed: str | None) -> str:
    digest = f"sha256:{sha256(reply.content())}"
    if claimed and claimed.startswith("sha256:") and claimed != digest:
        raise http.refused(reply.url, f"the answer hashes to {digest}, not to {claimed}")
    return digest


def _is_amd64(platform: dict[str, Any] | None) -> bool:
    """An attestation's platform is unknown/unknown, and amd64/v2 is not what Docker pulls by default."""
    platform = platform or {}
    named = platform.get("os"), platform.get("architecture"), platform.get("variant") or "v1"
    return named == ("linux", "amd64", "v1")


def _well_formed(digest: str) -> str:
    return _matching("sha256:[0-9a-f]{64}", digest)


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(pattern)
    return text
