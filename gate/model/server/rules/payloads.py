"""Strings that a validator looks into: strict URNs, picture links and compressed text."""

import base64
import re
import zlib
from contextlib import suppress
from urllib.parse import urlsplit

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import nested_values
from gate.model.server.registry import Write, vets

_HOST = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+\.?")
_NOT_IN_A_URI = re.compile(r'[\s"<>\\^`{|}]|%(?![0-9a-fA-F]{2})')
_GZIP = 16 + zlib.MAX_WBITS
_CHUNK = 2**20
_MOST_CHUNKS = 256  # past this the rest is taken on trust


@vets("assertionInfo", "assertionRunEvent", "propertyDefinition")
def annotated_urns_are_strict(write: Write) -> None:
    for finder, allowed in write.schema.aspects[write.proposal.aspect].strict_urns:
        for steps, urn in finder.located(write.value):
            reason = write.schema.urns.as_entity(urn)
            if not reason and urns.entity_type(urn) not in allowed:
                reason = f"only a {' or '.join(allowed)} may stand here"
            if reason:
                raise Breach(f"a URN in the value is invalid: {reason}", steps, urn, code=Code.URN_INVALID)


@vets("corpUserEditableInfo", "corpGroupEditableInfo")
def picture_is_public(write: Write) -> None:
    link = write.value.get("pictureLink", "")  # the schema's own default is among the bundled assets
    if link.strip() and not link.startswith("assets/") and not _is_public_https(link):
        message = "a picture must be served over HTTPS by a public host; link another, or none"
        raise Breach(message, ("pictureLink",), link)


def _is_public_https(link: str) -> bool:
    """As far as the text tells: the server also resolves the name."""
    from ipaddress import ip_address  # seldom needed, and `check` must start quickly

    if _NOT_IN_A_URI.search(link):
        return False
    try:
        address = urlsplit(link)
        host = address.hostname or ""
        if ":" in host or host.replace(".", "").isdigit():
            return address.scheme == "https" and ip_address(host).is_global
    except ValueError:
        return False
    return address.scheme == "https" and bool(_HOST.fullmatch(host)) and not host.endswith(".localhost")


@vets("serviceDefinition", parts=nested_values)
def compressed_text_inflates(write: Write) -> None:
    text = write.value.get("rawSpec", {})
    if text.get("compression") == "GZIP" and not _inflates(text["blob"]):
        message = "this is not gzip in base64, as `compression` says; compress it, or say NONE"
        raise Breach(message, ("rawSpec", "blob"))


def _inflates(blob: str) -> bool:
    with suppress(ValueError, zlib.error):
        padding = "=" * (-len(blob) % 4)  # which Java does without
        inflater, rest = zlib.decompressobj(_GZIP), base64.b64decode(blob + padding, validate=True)
        for _ in range(_MOST_CHUNKS):
            if not inflater.decompress(rest, _CHUNK) or inflater.eof:
                return inflater.eof
            rest = inflater.unconsumed_tail
        return True
    return False
