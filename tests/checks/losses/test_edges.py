from tests.support import records as r
from tests.support.records import CRATES, FLOW, JOB, WEATHER, YIELD, column, proposal, status

UP, DOWN = column(CRATES, "kilos"), column(YIELD, "kilos")
KILOS = r.column_edge([UP], [DOWN])
CHART = "urn:li:chart:(looker,1)"


def targets(analysis):
    return {key: set(edges.targets) for key, edges in analysis.expected.edges.items()}


def test_a_job_has_its_edges_from_both_array_forms_and_its_key(analysed):
    edge_form = [{"destinationUrn": CRATES}, {"destinationUrn": WEATHER}]
    analysis = analysed(r.job([CRATES], inputDatasetEdges=edge_form, inputDatasetFields=[UP]))
    assert targets(analysis) == {
        (JOB, "Consumes"): {CRATES, WEATHER, UP},
        (JOB, "Produces"): set(),
        (JOB, "DownstreamOf"): set(),
        (JOB, "IsPartOf"): set(),
    }
    edges = analysis.expected.edges
    assert edges[JOB, "IsPartOf"].implied == {FLOW}
    assert [kind for (_, kind), edge_set in edges.items() if edge_set.required] == ["Consumes", "Produces"]
    assert not any(edge_set.repeats for edge_set in edges.values())
    assert analysis.undefined_targets == [CRATES, WEATHER]


def test_an_update_adds_no_key_and_so_no_key_edge(analysed):
    edges = analysed(status(JOB, change="UPDATE")).expected.edges[JOB, "IsPartOf"]
    assert (edges.implied, edges.optional) == (set(), {FLOW})


def test_column_lineage_starts_at_the_column_and_each_holder_has_a_row(analysed):
    analysis = analysed(
        r.lineage(CRATES, columns=[KILOS]), r.job([CRATES], [YIELD], fineGrainedLineages=[KILOS])
    )
    assert targets(analysis)[YIELD, "DownstreamOf"] == {CRATES, UP}
    assert targets(analysis)[JOB, "DownstreamOf"] == set()
    assert analysis.expected.edges[DOWN, "DownstreamOf"].compare([UP, UP]).matches


def test_a_charts_inputs_and_input_fields(analysed):
    field = r.schema("sum(a,b)")["aspect"]["json"]["fields"][0] | {"globalTags": r.tag_list("a")}
    info = {"title": "", "description": "", "lastModified": {}, "inputs": [CRATES]}
    fields = {"fields": [{"schemaFieldUrn": UP, "schemaField": field}]}
    assert targets(analysed(proposal(CHART, "chartInfo", info), proposal(CHART, "inputFields", fields))) == {
        (CHART, "Consumes"): {CRATES},
        (CHART, "consumesField"): {UP},
        (CHART, "SchemaFieldTaggedWith"): {"urn:li:tag:a"},
        (column(CHART, "sum%28a%2Cb%29"), "DownstreamOf"): {UP},
    }


def test_a_set_is_the_union_over_all_aspects_preloaded_ones_included(analysed):
    domain, application = "urn:li:domain:a", "urn:li:application:a"
    preload = [proposal(CRATES, "domains", {"domains": [domain]}), r.tags("a")]
    (edges,) = analysed(
        proposal(CRATES, "applications", {"applications": [application]}), preload=preload
    ).expected.edges.values()
    assert (edges.type, edges.targets, edges.implied) == ("AssociatedWith", {application}, {domain})


def test_a_removed_edge_may_linger_and_an_added_one_must_be_there(analysed):
    removal = r.patch("upstreamLineage", r.remove(f"/upstreams/{WEATHER}"), urn=YIELD)
    for later in (r.lineage(CRATES), removal):
        edges = analysed(r.lineage(CRATES, WEATHER), later).expected.edges[YIELD, "DownstreamOf"]
        assert (edges.targets, edges.optional) == ({CRATES}, {WEATHER})
    edges = analysed(r.lineage(CRATES), r.lineage(CRATES, WEATHER)).expected.edges[YIELD, "DownstreamOf"]
    assert (edges.targets, edges.optional) == ({CRATES, WEATHER}, set())


def test_a_set_that_nobody_can_foresee_is_left_out(analysed):
    unsound = r.patch("upstreamLineage", r.remove("/upstreams/0"), urn=YIELD)
    assert targets(analysed(r.lineage(CRATES), unsound)) == {}


def test_a_set_that_the_server_feeds_must_hold_the_stated_edges_and_may_hold_more(analysed):
    analysis = analysed(proposal(CRATES, "siblings", {"siblings": [YIELD], "primary": True}))
    edges = analysis.expected.edges[CRATES, "SiblingOf"]
    assert edges.compare([YIELD, WEATHER]).matches
    assert edges.compare([WEATHER]).missing == [YIELD]


def test_edges_that_only_some_servers_draw_are_optional(analysed):
    group, admin, owner = "urn:li:corpGroup:a", "urn:li:corpuser:a", "urn:li:corpuser:b"
    info = proposal(group, "corpGroupInfo", {"admins": [admin], "members": [], "groups": []})
    owned = proposal(group, "ownership", {"owners": [{"owner": owner, "type": "NONE"}]})
    edges = analysed(info, owned).expected.edges[group, "OwnedBy"]
    assert (edges.targets, edges.optional) == ({owner}, {admin})
