"""The lineage before and after an upgrade, as every view tells it."""

from dataclasses import dataclass, replace

from gate.evidence.report.drawing import Drawing, draw
from gate.evidence.report.neighbourhood import neighbourhood
from gate.result import EdgeResult, Upgrade


@dataclass(frozen=True)
class BeforeAndAfter:
    drawings: dict[str, Drawing | None]  # by title
    edges_left_out: int


def before_and_after(upgrade: Upgrade) -> BeforeAndAfter:
    """Both drawings show the same part of a large lineage: that around its changes."""
    edges = [
        EdgeResult(each.downstream, "DownstreamOf", each.upstream, each.state) for each in upgrade.lineage
    ]
    drawn = neighbourhood(edges, ()).edges
    before = [replace(e, state="kept") if e.state == "stale" else e for e in drawn if e.state != "added"]
    after = [edge for edge in drawn if edge.state != "removed"]
    drawings = {title: draw(side) if side else None for title, side in (("Before", before), ("After", after))}
    return BeforeAndAfter(drawings, len(edges) - len(drawn))
