"""The parts of patches that the model's tests and the checks' tests share."""

from tests.support import records as r
from tests.support.records import CRATES, YIELD, add

UP, DOWN = r.column(CRATES, "kilos"), r.column(YIELD, "kilos")


BY_SOURCE = {"tags": ["attribution\u241fsource", "tag"]}


A, B = "urn:li:domain:a", "urn:li:domain:b"


ADD_PAIR = add(f"/fineGrainedLineages/NONE/{DOWN}/NONE/{UP}", {"confidenceScore": 1.0})


def add_tag(name, path="/tags/"):
    return add(f"{path}urn:li:tag:{name}", {"tag": f"urn:li:tag:{name}"})


def owner(kind):
    return {"owner": "urn:li:corpuser:a", "type": "CUSTOM", "typeUrn": f"urn:li:ownershipType:{kind}"}
