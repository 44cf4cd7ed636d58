"""Evidence format 1, which is only read. It records no policy, and only `generate` kept what was emitted."""

from collections.abc import Mapping
from typing import Any

Summary = Mapping[str, Any]


def decode_summary(stored: Summary) -> Summary:
    variants = [variant | {"previous": [], "edits": [], "upgrade": None} for variant in stored["variants"]]
    return {**stored, "policy": None, "departures": [], "variants": variants}


def keeps_artifacts(summary: Summary) -> bool:
    return bool(summary["command"] == "generate")


def statement(summary: Summary, files: Mapping[str, str]) -> dict[str, Any]:
    subject = summary["subject"]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": subject["name"], "digest": {"sha256": subject["sha256"]}}],
        "predicateType": "urn:datahub-gms-gate:result:v1",
        "predicate": {
            "verdict": summary["verdict"],
            "server": summary["server"],
            "profile": summary["profile"]["name"],
            "variants": [variant["name"] for variant in summary["variants"]],
            "claims": summary["claims"],
            "files": dict(files),
        },
    }
