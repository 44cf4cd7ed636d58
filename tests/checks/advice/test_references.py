import pytest

import gate
from tests.support import records as r
from tests.support.records import CRATES, FLOW, JOB, YIELD, column, dataset, proposal, status

PLATFORM = "urn:li:dataPlatform:kafka"
CHART = "urn:li:chart:(looker,sales)"


def codes(*records, preload=()):
    return [finding.code for finding in gate.check(records, preload=preload)]


def described(urn):
    return proposal(urn, "datasetProperties", {"name": "x"})


def on(platform, name="crates"):
    return dataset(name).replace("kafka", platform)


@pytest.mark.parametrize(
    ("defined", "target", "difference"),
    [
        (dataset("db.crates"), dataset("DB.Crates"), "letter case"),
        (CRATES, on("Kafka"), "letter case"),
        (CRATES, dataset("crates", "DEV"), "environment"),
        (dataset("main.crates"), CRATES, "platform instance"),
        (CRATES, dataset("main.crates"), "platform instance"),
        (on("s3", "store/crates"), on("s3", "store//crates/"), "slashes"),
        (on("s3", "store/crates"), on("s3", "s3://store/crates"), "quoting"),
        (dataset("db.crates"), dataset('"db"."crates"'), "quoting"),
        (dataset("new crates"), dataset("new%20crates"), "quoting"),
        (on("mssql"), on("sqlserver"), "name for the platform"),
        (on("athena"), on("awsathena+rest"), "name for the platform"),
        (dataset("east.crates"), dataset("west.crates"), None),
        (dataset("main.crates"), dataset("crates", "DEV"), None),
        (CRATES, on("hive"), None),
        (YIELD, dataset("yield", "DEV"), None),  # a copy of itself from another environment
    ],
)
def test_a_target_that_nearly_matches_a_dataset(defined, target, difference):
    records = [status(defined), r.lineage(target)]
    found = [(f.severity, f"its {difference} from {defined}" in f.message) for f in gate.check(records)]
    assert found == ([("warning", True)] if difference else [])
    assert codes(*records, preload=[status(target)]) == []


def test_an_instance_may_have_dots_in_its_name():
    instance = {"platform": PLATFORM, "instance": f"urn:li:dataPlatformInstance:({PLATFORM},eu.main)"}
    defined = proposal(dataset("eu.main.crates"), "dataPlatformInstance", instance)
    assert codes(defined, r.lineage(CRATES)) == ["near-miss-target"]


def owned_by(urn):
    return proposal(CRATES, "ownership", {"owners": [{"owner": urn, "type": "TECHNICAL_OWNER"}]})


def dashboard_of(urn):
    stamps = {"created": r.STAMP, "lastModified": r.STAMP}
    info = {"title": "", "description": "", "lastModified": stamps, "charts": [urn]}
    return proposal("urn:li:dashboard:(looker,1)", "dashboardInfo", info)


def run_of(urn):
    related = {"parentTemplate": urn, "upstreamInstances": []}
    return proposal("urn:li:dataProcessInstance:1", "dataProcessInstanceRelationships", related)


def patched_tag(urn):
    return r.patch("globalTags", r.add(f"/tags/{urn}", {"tag": urn}))


def job_with_input_column(urn):
    return r.job(inputDatasetFields=[column(urn, "kilos")])


@pytest.mark.parametrize(
    ("naming", "defined", "missed"),
    [
        (owned_by, "urn:li:corpuser:ann.lee", "urn:li:corpuser:Ann.Lee"),
        (dashboard_of, CHART, "urn:li:chart:(looker,west.sales)"),
        (run_of, JOB, JOB.replace("PROD", "DEV")),
        (run_of, FLOW, FLOW.replace("PROD", "prod")),
        (patched_tag, "urn:li:tag:pii", "urn:li:tag:PII"),
        (job_with_input_column, CRATES, dataset("Crates")),
    ],
)
def test_any_urn_in_any_aspect_can_miss(naming, defined, missed):
    assert codes(status(defined), naming(missed)) == ["near-miss-target"]
    assert codes(status(defined), naming(defined)) == []


def test_a_job_may_copy_between_environments():
    assert codes(status(), r.job([dataset("crates", "DEV")], [CRATES])) == []
    assert codes(status(), r.job([dataset("crates", "DEV")], [YIELD])) == ["near-miss-target"]


def test_a_dot_in_a_users_name_is_no_platform_instance():
    assert codes(status("urn:li:corpuser:ann.lee"), owned_by("urn:li:corpuser:lee")) == []


def test_a_job_that_names_its_missed_flow_twice_is_warned_once():
    info = proposal(JOB, "dataJobInfo", {"name": "sum", "type": {"string": "SQL"}, "flowUrn": FLOW})
    assert codes(status(FLOW.replace("PROD", "DEV")), info, status(JOB)) == ["near-miss-target"]


def test_a_column_edge_can_miss_its_own_dataset():
    edge = r.column_edge([column(CRATES, "kilos")], [column(dataset("Yield"), "kilos")])
    assert codes(r.lineage(CRATES, columns=[edge])) == ["near-miss-target"]


def test_a_write_beside_the_described_entity():
    usage = proposal(dataset("Crates"), "datasetProfile", {"timestampMillis": 0})
    assert codes(described(CRATES), usage) == ["near-miss-target"]
    assert codes(described(CRATES), described(dataset("Crates")), usage) == []
    renaming = r.patch("datasetProperties", r.add("/name", "y"), urn=dataset("Crates"))
    assert codes(renaming, preload=[described(CRATES)]) == ["near-miss-target"]
    assert codes(renaming, preload=[described(CRATES), described(dataset("Crates"))]) == []
    assert codes(described(on("Kafka")), preload=[described(CRATES)]) == ["near-miss-target"]
    assert codes(described(CRATES), preload=[described(on("Kafka"))]) == []


def test_a_soft_deleted_entity_is_neither_missed_nor_mistaken():
    deleted = proposal(dataset("Crates"), "status", {"removed": True})
    assert codes(described(CRATES), deleted) == []
    assert codes(deleted, r.lineage(CRATES)) == []


@pytest.mark.parametrize(
    "urn",
    [
        "urn:li:tag:urn:li:tag:fresh",
        on(PLATFORM),
        f"urn:li:dataFlow:({PLATFORM},harvest,PROD)",
        f"urn:li:dataJob:({FLOW},urn:li:dataJob:sum)",
        f"urn:li:dataPlatformInstance:({PLATFORM},urn:li:dataPlatformInstance:west)",
        column(on(PLATFORM), "kilos"),
    ],
)
def test_a_urn_built_on_a_urn(urn):
    assert codes(status(urn)) == ["urn-prefixed-twice"]


def test_urns_that_rightly_hold_urns():
    assert codes(*map(status, (CRATES, JOB, column(CRATES, "kilos"), "urn:li:query:urn:li:tag:a"))) == []


def test_a_target_that_no_entity_can_be_is_a_warning():
    (finding,) = gate.check(r.lineage(dataset("a(b)")))
    assert (finding.code, finding.severity) == ("urn-invalid", "warning")
