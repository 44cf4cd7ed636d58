"""What is drawn, where, and under which label."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.evidence.report.drawing import draw
from gate.evidence.report.labels import COLUMNS, build_label, text_width
from gate.evidence.report.neighbourhood import MAX_EDGES, MAX_ENTITIES, is_highlighted, select_edges
from gate.result import EdgeResult
from tests.evidence.report.results import chain, dataset, job


def graphs(entities, edges):
    urns = st.integers(0, entities).map(dataset)
    types = st.sampled_from(["Consumes", "Produces", "DownstreamOf", "IsPartOf", "雪" * 30])
    states = st.sampled_from(["verified", "verified", "missing", "extra", "unchecked"])
    return st.lists(st.builds(EdgeResult, urns, types, urns, states), min_size=1, max_size=edges, unique=True)


@pytest.mark.parametrize(
    ("urn", "caption", "lines"),
    [
        (dataset("edge%2Cwest.payments.public"), "kafka · PROD", ["edge,west.payments.", "public"]),
        (job("clean"), "job of payments", ["clean"]),
        ("urn:li:dataFlow:(streamt,payments,PROD)", "dataFlow · streamt", ["payments"]),
        (f"urn:li:schemaField:({dataset('orders')},id)", "column of orders", ["id"]),
        (f"urn:li:schemaField:({dataset('orchard.weather')},id)", "of orchard.weather", ["id"]),
        ("urn:li:tag:pii", "tag", ["pii"]),
        ("urn:li:dataset:(", "", ["urn:li:dataset:("]),
        ("no urn", "", ["no urn"]),
    ],
)
def test_labels(urn, caption, lines):
    assert build_label(urn).caption == caption
    assert build_label(urn).lines == lines


@pytest.mark.parametrize(
    ("text", "width"), [("orders", 6), ("雪a", 3), ("😀", 2), ("e\u0301", 1), ("❤\ufe0f", 2)]
)
def test_a_wide_character_takes_two_columns_and_an_accent_none(text, width):
    assert text_width(text) == width


def test_a_long_name_keeps_both_ends():
    name = "".join(build_label(dataset(f"warehouse.{'x' * 500}.orders")).lines)
    assert name.startswith("warehouse.")
    assert name.endswith(".orders")


@given(st.text(max_size=200) | st.text("a._雪😀\u200d\ufe0f(,)", min_size=60, max_size=200))
def test_any_label_fits_its_box(name):
    label = build_label(dataset(name, name))
    assert 1 <= len(label.lines) <= 3
    assert max(map(text_width, [label.caption, *label.lines])) <= COLUMNS


@given(graphs(12, 25))
def test_any_graph_is_drawn_whole_on_the_canvas_without_overlaps(edges):
    drawing = draw(edges)
    assert {arrow.edge for arrow in drawing.arrows} == set(edges)
    assert len({arrow.path for arrow in drawing.arrows}) == len(edges)
    spans = [(b.corner, (b.corner[0] + b.size[0], b.corner[1] + b.size[1])) for b in drawing.boxes]
    for arrow in drawing.arrows:
        x, y = arrow.middle
        spans.append(((x - arrow.label_width / 2, y - 8), (x + arrow.label_width / 2, y + 8)))
    for x, y in [point for span in spans for point in span]:
        assert 0 < x < drawing.size[0]
        assert 0 < y < drawing.size[1]
    for (start, end), (other_start, other_end) in combinations(spans, 2):
        assert any(end[axis] < other_start[axis] or other_end[axis] < start[axis] for axis in (0, 1))


def test_data_flows_from_left_to_right():
    edges = [*chain(1), EdgeResult(dataset("view"), "DownstreamOf", dataset("topic_1"), "verified")]
    boxes = sorted(draw(edges).boxes, key=lambda box: box.corner)
    assert [box.label.lines[0] for box in boxes] == ["topic_0", "job_0", "topic_1", "view"]


@given(graphs(80, 12), st.integers(0, 60))
def test_faults_are_drawn_first_and_every_other_edge_is_counted(some, jobs):
    edges = chain(jobs) + some
    near = select_edges(edges, [])
    assert set(filter(is_highlighted, edges)) <= set(near.edges)
    assert 0 < len(near.edges) <= MAX_EDGES
    assert len(draw(near.edges).boxes) <= MAX_ENTITIES
    assert len(near.edges) + near.edges_left_out.total() == len(edges)


def test_the_entity_of_a_finding_is_drawn_though_its_edges_are_sound():
    drawn = {edge.target for edge in select_edges(chain(500), [dataset("topic_400")]).edges}
    assert drawn == {dataset(f"topic_{number}") for number in (399, 400, 401)}


def test_faults_that_do_not_fit_are_counted_as_faults():
    edges = [EdgeResult(job("hub"), "Consumes", dataset(number), "missing") for number in range(1000)]
    near = select_edges(edges, [])
    assert near.edges_left_out == {("missing", "Consumes"): 1000 - len(near.edges)}


def test_other_relationships_give_way_to_lineage_but_are_drawn_where_there_is_none():
    owned = EdgeResult(job("job_0"), "OwnedBy", "urn:li:corpGroup:data", "verified")
    assert select_edges([*chain(1), owned], []).edges_left_out == {("verified", "OwnedBy"): 1}
    assert [arrow.caption for arrow in draw(select_edges([owned], []).edges).arrows] == ["OwnedBy"]
