"""A web server that answers from a script, and the manifests that a registry holds."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gate.lockfile import ImageLock
from gate.text import sha256

OCI_INDEX = "application/vnd.oci.image.index.v1+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
DOCKER_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def digest(data):
    return f"sha256:{sha256(data)}"


def descriptor(media_type, data, platform=None):
    entry = {"mediaType": media_type, "digest": digest(data), "size": len(data)}
    if platform:
        entry["platform"] = dict(zip(("os", "architecture", "variant"), platform.split("/"), strict=False))
    return entry


def document(media_type, **fields):
    """Indented as no client would serialise it, so that only the bytes themselves give its digest."""
    return json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}, indent=3).encode()


def index_reply(content="one", platforms=("linux/arm64", "linux/amd64", "unknown/unknown")):
    entries = [descriptor(OCI_MANIFEST, f"{content} {platform}".encode(), platform) for platform in platforms]
    return 200, {"Content-Type": OCI_INDEX}, document(OCI_INDEX, manifests=entries)


def publish_tag(server, tag, compose_file):
    """Make a scripted server answer as GitHub does for one more of DataHub's tags. Return its commit."""
    upstream = ImageLock.read().upstream
    commit = sha256(tag.encode())[:40]
    references = f"/{upstream.repository}.git/info/refs"
    _, _, listed = server.routes.get(references, (200, {}, b""))
    line = f"{commit} refs/tags/{tag}\n"
    server.routes[references] = 200, {}, listed + f"{len(line) + 4:04x}{line}".encode()
    server.routes[f"/{upstream.repository}/{commit}/{upstream.compose_path}"] = 200, {}, compose_file
    return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        reply = self.server.routes.get(self.path.partition("?")[0], (404, {}, b"not found"))
        if isinstance(reply, list):  # one after another; the last one stays
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        status, headers, body = reply(self) if callable(reply) else reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def scripted_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
