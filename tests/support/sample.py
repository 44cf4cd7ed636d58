"""The checkout, the sample producer's URNs, and real wheels made from its source."""

import base64
import hashlib
import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from gate.profile import STREAMT

ROOT = Path(__file__).parents[2]
GMS_GATE = [sys.executable, "-m", "gate"]
NOX = [sys.executable, "-m", "nox", "--noxfile", str(ROOT / "noxfile.py")]

VARIANT = "with-kafka-instance"
FLOW = "urn:li:dataFlow:(streamt,ferries,PROD)"
JOB = f"urn:li:dataJob:({FLOW},boardings)"
SINK = f"urn:li:dataJob:({FLOW},boardings_archive)"
SCANS, NOTICES, BOARDINGS = (
    f"urn:li:dataset:(urn:li:dataPlatform:kafka,main.ferry.{topic}.v1,PROD)"
    for topic in ("gate-scans.Raw", "harbour-notices", "boardings")
)
PUBLIC = (
    "urn:li:dataset:(urn:li:dataPlatform:conduktor-gateway,edge%2Cwest.ferry.Boardings%28public%29.v1,PROD)"
)


def fault(name, code, *values):
    """Return one entry of the fault catalogue, for a test whose first parameter is `code`."""
    return pytest.param(code, *values, id=name, marks=pytest.mark.fault(code))


def write_json(path, value):
    """Save a value as JSON, and return the path."""
    path.write_text(json.dumps(value))
    return path


def streamt_profile(folder, extra=""):
    """Copy the bundled profile into a folder, and add lines to it, such as short deadlines."""
    shutil.copytree(STREAMT.parent, folder, dirs_exist_ok=True)
    profile = folder / "profile.toml"
    profile.write_text(f"{profile.read_text()}\n{extra}\n")
    return profile


def build_wheel(folder, name, files, *, scripts=None, metadata="", tag="py3-none-any"):
    """Build a real wheel that contains those files, and return its path."""
    info = f"{name}-1.0.dist-info"
    entry_points = "".join(f"{script} = {target}\n" for script, target in (scripts or {}).items())
    members = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{entry_points}",
    }
    record = "".join(
        f"{path},sha256={_digest(text)},{len(text.encode())}\n" for path, text in members.items()
    )
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-1.0-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in (members | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}).items():
            archive.writestr(member, text)
    return path


def _digest(text):
    """Return a file's hash as a wheel's RECORD gives it."""
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


_WRAPPER = """
import json, os, socket, subprocess, sys, time
from pathlib import Path
from streamt.cli import main as export
{on_import}

def main():
    export()
    output = Path(sys.argv[sys.argv.index("--output-file") + 1])
    records = json.loads(output.read_bytes())

    def value(urn, aspect):
        return {(r["entityUrn"], r["aspectName"]): r["aspect"]["json"] for r in records}[urn, aspect]

    def save():
        output.write_text(json.dumps(records, indent=2, sort_keys=True, ensure_ascii=False) + "\\n")

    {body}
"""


def streamt_wheel(folder, body="pass", *, on_import="", files=None, metadata="", **options):
    """Build the sample producer under streamt's names. It runs `body` once it has written a correct file."""
    source = ROOT / "fixtures/sample-producer/src/sample_producer"
    members = {
        f"streamt/{file.name}": file.read_text().replace("sample_producer", "streamt")
        for file in source.glob("*.py")
    }
    members["streamt/wrapper.py"] = _WRAPPER.replace("{on_import}", on_import).replace("{body}", body)
    options.setdefault("scripts", {"streamt": "streamt.wrapper:main"})
    return build_wheel(
        folder, "streamt", members | (files or {}), metadata=f"Requires-Dist: pyyaml\n{metadata}", **options
    )


def evidence_text(folder):
    """Return the text of every file in a bundle."""
    return "\n".join(file.read_text() for file in folder.rglob("*") if file.is_file())
