"""The example of edits in docs/upgrades.md gives the findings that the page promises."""

import re

from tests.support.records import schema, tags
from tests.support.sample import ROOT


def test_the_example_of_edits_shows_what_a_release_erases(saved, checked):
    [edits] = re.findall(r"```json\n(.+?)```", (ROOT / "docs/upgrades.md").read_text(), re.S)
    previous = saved([tags("a"), schema("id", "kilos")], "previous.json")
    release = saved([tags("a"), schema("id")])
    report = checked(release, "--previous", previous, "--edits", saved(edits, "edits.json"))
    assert set(report["totals"]) == {"edit-erased", "column-stranded"}
