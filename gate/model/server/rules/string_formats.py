"""Rules about strings whose content a validator inspects: strict URNs, picture links and compressed text.

The server resolves the host of a picture. The model does not, so any dotted name counts as public.
"""

import base64
import re
import zlib
from urllib.parse import urlsplit

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.faults import RuleViolation
from gate.model.server.patch.payload import extract_nested_values
from gate.model.server.registry import Write, on_request

_DOTTED_HOST = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+\.?")
_ILLEGAL_IN_URI = re.compile(r'[\s"<>\\^`{|}]|%(?![0-9a-fA-F]{2})')
_GZIP_WBITS = 16 + zlib.MAX_WBITS
_CHUNK_BYTES = 2**20
_MAX_CHUNKS = 256  # The rest of a longer text is taken on trust.


@on_request("assertionInfo", "assertionRunEvent", "propertyDefinition")
def check_strict_urns(write: Write) -> None:
    """Refuse an invalid URN, or one of the wrong entity type, in a field that the schema marks as strict."""
    for finder, allowed_types in write.schema.aspects[write.proposal.aspect].strict_urns:
        for steps, urn in finder.located(write.value):
            problem = write.schema.urns.as_entity(urn)
            if not problem and urns.entity_type(urn) not in allowed_types:
                problem = urns.UrnProblem(
                    f"only a {' or '.join(allowed_types)} may stand here", urns.CURE_TYPE
                )
            if problem:
                message = f"a URN in the value is invalid: {problem}"
                raise RuleViolation(message, steps, urn, code=Code.URN_INVALID, cure=problem.cure)


@on_request("corpUserEditableInfo", "corpGroupEditableInfo")
def check_picture_link(write: Write) -> None:
    """Refuse a picture that is neither one of DataHub's bundled assets nor on a public HTTPS host."""
    link = write.value.get("pictureLink", "")  # The schema's own default is among the bundled assets.
    if link.strip() and not link.startswith("assets/") and not _is_public_https(link):
        message = "a picture must be served over HTTPS by a public host; link another, or none"
        raise RuleViolation(
            message,
            ("pictureLink",),
            link,
            cure="Link a picture on a public HTTPS host, or leave the link out.",
        )


def _is_public_https(link: str) -> bool:
    """Return whether a link uses HTTPS and, as far as its text shows, names a public host."""
    from ipaddress import ip_address  # This is seldom needed, and `check` must start quickly.

    if _ILLEGAL_IN_URI.search(link):
        return False
    try:
        url = urlsplit(link)
        host = url.hostname or ""
        if url.scheme != "https":
            return False
        if ":" in host or host.replace(".", "").isdigit():
            return ip_address(host).is_global
    except ValueError:
        return False
    return bool(_DOTTED_HOST.fullmatch(host)) and not host.endswith(".localhost")


@on_request("serviceDefinition", patch_parts=extract_nested_values)
def check_compressed_spec(write: Write) -> None:
    """Refuse a service's `rawSpec` that is labelled GZIP but cannot be decompressed."""
    spec = write.value.get("rawSpec", {})
    if spec.get("compression") == "GZIP" and not _is_base64_gzip(spec["blob"]):
        message = "this is not gzip in base64, as `compression` says; compress it, or say NONE"
        raise RuleViolation(
            message, ("rawSpec", "blob"), cure="Compress the blob with gzip, or set `compression` to NONE."
        )


def _is_base64_gzip(blob: str) -> bool:
    """Return whether a text is a complete gzip stream in base64. Only its first 256 MiB are decompressed."""
    try:
        padding = "=" * (-len(blob) % 4)  # Java's decoder needs no padding, but Python's does.
        remaining = base64.b64decode(blob + padding, validate=True)
        decompressor = zlib.decompressobj(_GZIP_WBITS)
        for _ in range(_MAX_CHUNKS):
            if not decompressor.decompress(remaining, _CHUNK_BYTES) or decompressor.eof:
                return decompressor.eof
            remaining = decompressor.unconsumed_tail
    except (ValueError, zlib.error):
        return False
    return True
