"""A real image registry on loopback, and images made for it without an engine."""

import gzip
import hashlib
import io
import json
import os
import socket
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests

from gate.host.waiting import poll

OCI = "application/vnd.oci.image"


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@dataclass(frozen=True)
class Layer:
    blob: bytes
    diff_id: str

    @classmethod
    def of(cls, files):
        """Each path maps to a script's text, bytes, a file to copy, or a link's target, as a tuple."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
            for name, content in files.items():
                entry = tarfile.TarInfo(name.lstrip("/"))
                entry.mode = 0o755
                if isinstance(content, Path):
                    archive.add(content, entry.name, recursive=False)
                elif isinstance(content, tuple):
                    entry.type, entry.linkname = tarfile.SYMTYPE, content[0]
                    archive.addfile(entry)
                else:
                    script = content if isinstance(content, bytes) else f"#!/bin/sh\n{content}\n".encode()
                    entry.size = len(script)
                    archive.addfile(entry, io.BytesIO(script))
        return cls(gzip.compress(buffer.getvalue(), 1), digest_of(buffer.getvalue()))


class Registry:
    def __init__(self, address):
        self.address = address
        self._http = requests.Session()
        self._http.trust_env = False

    @classmethod
    @contextmanager
    def serving(cls, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            registry = cls(f"127.0.0.1:{probe.getsockname()[1]}")
        storage = {"filesystem": {"rootdirectory": str(folder / "registry")}}
        config = folder / "registry.yml"
        config.write_text(
            json.dumps({"version": "0.1", "storage": storage, "http": {"addr": registry.address}})
        )
        with (
            (folder / "registry.log").open("w") as log,
            subprocess.Popen(["docker-registry", "serve", config], stdout=log, stderr=log) as server,
        ):
            try:
                assert poll(registry._answers, bool, seconds=30, interval=0.05).done, f"see {log.name}"
                yield registry
            finally:
                server.terminate()

    def push(self, name, tag, layers, settings, architecture="amd64", listed_as="amd64"):
        """Pushes an index as the official images have one, and returns its entry for a lock."""
        rootfs = {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]}
        config = {"os": "linux", "architecture": architecture, "config": settings, "rootfs": rootfs}
        manifest = self._manifest(
            name,
            "manifest",
            config=self._blob(name, "config.v1+json", json.dumps(config).encode()),
            layers=[self._blob(name, "layer.v1.tar+gzip", layer.blob) for layer in layers],
        )
        # The index need not agree with the image, so that a test can make a registry lie.
        listed = manifest | {"platform": {"os": "linux", "architecture": listed_as}}
        index = self._manifest(name, "index", tag, manifests=[listed])
        digests = {"digest": index["digest"], "amd64_digest": manifest["digest"]}
        return {"repository": f"{self.address}/{name}", "tag": tag, **digests}

    def _answers(self):
        try:
            return self._http.get(f"http://{self.address}/v2/", timeout=5).ok
        except requests.RequestException:
            return False

    def _blob(self, name, kind, data):
        url, digest = f"http://{self.address}/v2/{name}/blobs", digest_of(data)
        if not self._http.head(f"{url}/{digest}").ok:
            place = self._http.post(f"{url}/uploads/").headers["Location"]
            self._http.put(place, params={"digest": digest}, data=data).raise_for_status()
        return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(data)}

    def _manifest(self, name, kind, tag=None, **content):
        media_type = f"{OCI}.{kind}.v1+json"
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **content}).encode()
        url = f"http://{self.address}/v2/{name}/manifests/{tag or digest_of(data)}"
        self._http.put(url, data=data, headers={"Content-Type": media_type}).raise_for_status()
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def skip_or_fail(reason):
    """Skip a test that this machine cannot run, or fail it if the Docker tests are required."""
    (pytest.fail if os.environ.get("GMS_GATE_REQUIRE_DOCKER") == "1" else pytest.skip)(reason)
