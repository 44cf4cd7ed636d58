"""Fixtures for the commands that compare evidence bundles: real bundles, and altered copies of them."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from gate.text import canonical, compact, sha256
from tests.support.sample import VARIANT


@pytest.fixture(scope="session")
def rehearsal(bundle_of):
    return bundle_of("first-variant", "rehearse", "--variant", VARIANT)


@pytest.fixture(scope="session")
def generated(bundle_of):
    return bundle_of("generated", "generate")


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "shelf"


@pytest.fixture
def rerun(rehearsal, shelf):
    """Shelves a real bundle again, as run `r<day>` of that day in March.

    `records` changes the records whose id ends as given, or drops them with None; a new id adds one.
    """

    def add(day, records=None, *, source=rehearsal, wheel="a", **changes):
        summary = json.loads((source / "summary.json").read_bytes())
        time = datetime(2026, 3, 1, 9, tzinfo=timezone.utc) + timedelta(days=day - 1)
        summary |= {"run_id": f"r{day}", "started_at": time.isoformat()}
        summary["subject"] |= {"sha256": wheel and wheel * 64} | changes.pop("subject", {})
        rows = [json.loads(line) for line in (source / "records.jsonl").read_bytes().splitlines()]
        for end, change in (records or {}).items():
            chosen = [row for row in rows if row["id"].endswith(end)]
            if not chosen:
                rows.append(rows[-1] | {"id": end, **change})
            for row in chosen:
                rows.remove(row) if change is None else row.update(change)
        files = {
            "summary.json": canonical(summary | changes),
            "records.jsonl": "".join(f"{compact(row)}\n" for row in rows).encode(),
        }
        files["manifest.json"] = canonical(
            {
                "schema_version": summary["schema_version"],
                "files": {name: sha256(data) for name, data in files.items()},
            }
        )
        (folder := shelf / str(99 - day)).mkdir(parents=True)  # so the folders' order is not that of time
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return folder

    return add
