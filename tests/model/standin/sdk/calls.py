"""Makes the calls that producers make through the SDK, and prints what each gave.

It runs in the SDK's Python.
recorded.json has what `writes` and `reads` gave on a GMS built from DataHub's source of 23 July 2026.
"""

# ruff: noqa: B023 (each lambda is called at once)

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import datahub.metadata.schema_classes as m
from datahub.api.entities.platformresource.platform_resource import PlatformResource, PlatformResourceKey
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Wrapper
from datahub.emitter.rest_emitter import DataHubRestEmitter, EmitMode
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.ingestion.graph.filters import RemovedStatusFilter
from datahub.ingestion.graph.openapi import RelationshipDirection
from datahub.sdk import DataHubClient, Dataset, FilterDsl
from datahub.specific.dataset import DatasetPatchBuilder

URL = sys.argv[1]
T0 = 1_700_000_000_000
PLATFORM, BOX, DOMAIN, TAG = (
    f"urn:li:{kind}:grove" for kind in ("dataPlatform", "container", "domain", "tag")
)


def table(name: str, env: str = "PROD") -> str:
    return f"urn:li:dataset:({PLATFORM},{name},{env})"


TREES, CRATES, YIELDS, GONE, NEVER = map(
    table, ("farm.trees", "farm.crates", "farm.yields", "farm.gone", "farm.never")
)
graph = DataHubGraph(DatahubClientConfig(server=URL))
restli = DataHubRestEmitter(URL, openapi_ingestion=False)
openapi = DataHubRestEmitter(URL, openapi_ingestion=True)
client = DataHubClient(server=URL)
results: dict[str, Any] = {}


def plain(value: Any) -> Any:
    """As JSON, less what differs from run to run."""
    if hasattr(value, "to_obj"):
        return plain(value.to_obj())
    if isinstance(value, dict):
        return {
            key: plain(item)
            for key, item in value.items()
            if key not in ("systemMetadata", "created", "auditStamp")
        }
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Iterator):
        return sorted(map(plain, value), key=str)
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)


def call(name: str, work: Callable[[], Any], answer: bool = True) -> None:
    try:
        given = plain(work())
        results[name] = given if answer else "done"
    except Exception as error:
        results[name] = {"raises": type(error).__name__}


def write(name: str, work: Callable[[], Any]) -> None:
    call(name, work, answer=False)


def up(urn: str, aspect: Any, **more: Any) -> Wrapper:
    return Wrapper(entityUrn=urn, aspect=aspect, **more)


def raw(urn: str, name: str, value: Any) -> Any:
    payload = m.GenericAspectClass(json.dumps(value).encode(), "application/json")
    return m.MetadataChangeProposalClass("dataset", "UPSERT", entityUrn=urn, aspectName=name, aspect=payload)


def schema(*columns: str) -> Any:
    fields = [
        m.SchemaFieldClass(name, m.SchemaFieldDataTypeClass(m.StringTypeClass()), "text") for name in columns
    ]
    return m.SchemaMetadataClass("trees", PLATFORM, 0, "", m.OtherSchemaClass(""), fields)


def writes() -> None:
    sync = EmitMode.SYNC_PRIMARY
    write(
        "emit one", lambda: restli.emit_mcp(up(TREES, m.DatasetPropertiesClass(name="trees")), emit_mode=sync)
    )
    call("read own write", lambda: graph.get_dataset_properties(TREES))
    batch = [
        up(TREES, schema("id", "variety")),
        up(TREES, m.ContainerClass(BOX)),
        up(BOX, m.ContainerPropertiesClass(name="farm")),
        up(DOMAIN, m.DomainPropertiesClass(name="Grove")),
        up(table("farm.trees", "DEV"), m.StatusClass(False)),
        up(GONE, m.StatusClass(False)),
    ]
    write("emit batch", lambda: restli.emit_mcps(batch, emit_mode=sync))
    lineage = m.UpstreamLineageClass([m.UpstreamClass(TREES, "TRANSFORMED")])
    write(
        "emit snapshot",
        lambda: restli.emit_mce(
            m.MetadataChangeEventClass(m.DatasetSnapshotClass(CRATES, [m.StatusClass(False), lineage]))
        ),
    )
    for day in (0, 1):
        point = m.OperationClass(T0 + day * 86_400_000, ("INSERT", "UPDATE")[day], T0)
        write(f"emit point {day}", lambda: restli.emit_mcp(up(TREES, point), emit_mode=sync))
    write(
        "openapi upsert",
        lambda: openapi.emit_mcps([up(YIELDS, m.DatasetPropertiesClass(name="yields"))], emit_mode=sync),
    )
    write(
        "openapi patch",
        lambda: openapi.emit_mcps(
            DatasetPatchBuilder(YIELDS).add_tag(m.TagAssociationClass(TAG)).build(), emit_mode=sync
        ),
    )
    write(
        "openapi plain patch",
        lambda: openapi.emit_mcps(
            DatasetPatchBuilder(YIELDS).add_custom_property("a", "1").build(), emit_mode=sync
        ),
    )
    write(
        "openapi async wait",
        lambda: openapi.emit_mcps([up(YIELDS, m.StatusClass(False))], emit_mode=EmitMode.ASYNC_WAIT),
    )
    write(
        "sdk create",
        lambda: client.entities.create(
            Dataset(platform="grove", name="farm.pickers", description="Who picks", schema=[("id", "int")])
        ),
    )
    write("sdk create again", lambda: client.entities.create(Dataset(platform="grove", name="farm.pickers")))
    write("sdk lineage", lambda: client.lineage.add_lineage(upstream=CRATES, downstream=YIELDS))
    for route, emitter in (("restli", restli), ("openapi", openapi)):
        bad = {
            "bad urn": raw(table("a,b"), "status", {"removed": False}),
            "wrong type": raw(table(f"{route}.typed"), "status", {"removed": "no"}),
            "missing field": raw(table(f"{route}.short"), "deprecation", {"deprecated": True}),
            "unknown aspect": raw(table(f"{route}.unknown"), "crateInfo", {"a": 1}),
            "unknown field": raw(table(f"{route}.extra"), "status", {"removed": False, "colour": "red"}),
            "repeated column": up(table(f"{route}.columns"), schema("id", "id")),
            "create what exists": up(TREES, m.DatasetPropertiesClass(name="other"), changeType="CREATE"),
        }
        for name, proposal in bad.items():
            write(f"{route} sync {name}", lambda: emitter.emit_mcps([proposal], emit_mode=sync))
    write("soft delete", lambda: graph.soft_delete_entity(GONE))


def reads() -> None:
    for name, urn in (("stored", TREES), ("never written", NEVER), ("soft-deleted", GONE)):
        call(f"exists, {name}", lambda: graph.exists(urn))
        call(f"get_aspect, {name}", lambda: graph.get_aspect(urn, m.DatasetPropertiesClass))
        call(f"get_entity_raw, {name}", lambda: graph.get_entity_raw(urn))
        call(f"get_entity_semityped, {name}", lambda: graph.get_entity_semityped(urn))
        call(f"entities.get, {name}", lambda: client.entities.get(urn).display_name)
    call("get_tags", lambda: graph.get_tags(YIELDS))
    call("patched properties", lambda: graph.get_dataset_properties(YIELDS))
    call(
        "refused writes",
        lambda: [
            graph.exists(table(f"{r}.{n}"))
            for r in ("restli", "openapi")
            for n in ("typed", "short", "extra", "columns")
        ],
    )
    call(
        "get_entities",
        lambda: {
            urn: {n: pair[0] for n, pair in found.items()}
            for urn, found in graph.get_entities(
                "dataset", [TREES, CRATES, NEVER], ["datasetProperties"]
            ).items()
        },
    )
    call("get_entities_v2", lambda: graph.get_entities_v2("dataset", [TREES, NEVER], ["datasetProperties"]))
    call("latest point", lambda: graph.get_latest_timeseries_value(TREES, m.OperationClass, {}))
    call(
        "filtered point",
        lambda: graph.get_latest_timeseries_value(TREES, m.OperationClass, {"operationType": "INSERT"}),
    )
    call("no point", lambda: graph.get_latest_timeseries_value(NEVER, m.OperationClass, {}))
    for direction in RelationshipDirection:
        call(
            f"related, {direction.name}",
            lambda: (
                result.urn for result in graph.get_related_entities(CRATES, ["DownstreamOf"], direction)
            ),
        )
    call(
        "urns by platform",
        lambda: graph.get_urns_by_filter(entity_types=["dataset"], platform="grove", batch_size=2),
    )
    call("urns by environment", lambda: graph.get_urns_by_filter(platform="grove", env="DEV"))
    call("urns by container", lambda: graph.get_urns_by_filter(container=BOX))
    call(
        "urns soft-deleted",
        lambda: graph.get_urns_by_filter(platform="grove", status=RemovedStatusFilter.ONLY_SOFT_DELETED),
    )
    call(
        "search.get_urns",
        lambda: map(
            str,
            client.search.get_urns(
                filter=FilterDsl.and_(FilterDsl.platform("grove"), FilterDsl.entity_type("dataset"))
            ),
        ),
    )
    call("domain by name", lambda: graph.get_domain_urn_by_name("Grove"))
    call("domain by unknown name", lambda: graph.get_domain_urn_by_name("Nowhere"))
    call(
        "lineage, two hops",
        lambda: (
            result.urn
            for result in client.lineage.get_lineage(source_urn=YIELDS, direction="upstream", max_hops=2)
        ),
    )
    write("hard delete", lambda: graph.hard_delete_entity(CRATES))
    call("exists, hard-deleted", lambda: graph.exists(CRATES))


def unrecorded() -> None:
    """Calls that no running server has answered for us."""
    pickers, check, versions = table("farm.pickers"), "urn:li:assertion:ripe", "urn:li:versionSet:(v,dataset)"
    client.lineage.add_lineage(upstream=TREES, downstream=pickers, column_lineage={"id": ["id"]})
    call(
        "column lineage",
        lambda: [
            (result.urn, [step.column_name for step in result.paths])
            for result in client.lineage.get_lineage(
                source_urn=TREES, source_column="id", direction="downstream"
            )
        ],
    )
    call(
        "schemas",
        lambda: dict(graph._bulk_fetch_schema_info_by_filter(platform="grove", batch_size=1))[pickers],
    )
    call(
        "scroll",
        lambda: list(
            graph.scroll_entities(
                entity_names=["dataset"], count=1, filter=[{"and": [{"field": "tags", "values": [TAG]}]}]
            ).entities
        ),
    )
    call(
        "edges",
        lambda: [
            result.destination_urn
            for result in graph.scroll_relationships(source_urns=[YIELDS]).relationships
        ],
    )
    call(
        "lineage",
        lambda: [
            result.upstream_urn
            for result in graph.scroll_lineage(
                urns=[pickers], direction=graph.LineageDirection.UPSTREAM
            ).relationships
        ],
    )
    call(
        "counts",
        lambda: [graph.get_aspect_counts("status", "%.extra,%"), graph.list_all_entity_urns("domain", 0, 5)],
    )
    call("registry", lambda: "status" in graph.get_entity_aspect_specs().entity_aspects["dataset"])
    call(
        "hidden stages",
        lambda: graph.get_urns_by_filter(entity_types=["domain"], include_hidden_lifecycle_stages=True),
    )
    resource = PlatformResource.create(
        PlatformResourceKey(platform="looker", resource_type="USERS", primary_key="a b:c"),
        secondary_keys=["d"],
        value={},
    )
    resource.to_datahub(graph)
    call(
        "resource",
        lambda: [
            len(list(PlatformResource.search_by_key(graph, key, primary=False)))
            for key in ("a b:c", "d", "a")
        ],
    )
    call("tags", lambda: [graph.create_tag("ripe"), graph.remove_tag(TAG, YIELDS), graph.get_tags(YIELDS)])
    graph.upsert_custom_assertion(check, TREES, "taste", "Ripe", platform_name="grove")
    graph.report_assertion_result(check, T0, "SUCCESS")
    call(
        "assertion",
        lambda: (
            graph.get_latest_timeseries_value(
                check, m.AssertionRunEventClass, {"asserteeUrn": TREES}
            ).result.type
        ),
    )
    graph.set_connection_json("urn:li:dataHubConnection:c", platform_urn=PLATFORM, config={"a": 1})
    call(
        "connection", lambda: [graph.get_connection_json(f"urn:li:dataHubConnection:{name}") for name in "cd"]
    )
    graph.link_asset_to_version_set(TREES, versions, "1")
    graph.link_asset_to_versioned_asset(YIELDS, TREES, "2")
    call("latest version", lambda: graph.get_aspect(versions, m.VersionSetPropertiesClass).latest)
    graph.emit_usage(
        m.UsageAggregationClass(
            T0, "DAY", TREES, m.UsageAggregationMetricsClass(fields=[m.FieldUsageCountsClass("id", 3)])
        )
    )
    call(
        "usage",
        lambda: graph.get_latest_timeseries_value(TREES, m.DatasetUsageStatisticsClass, {}).fieldCounts,
    )
    call(
        "references",
        lambda: [graph.delete_references_to_urn(BOX)[0], graph.get_aspect(TREES, m.ContainerClass)],
    )


writes()
reads()
recorded, results = results, {}
unrecorded()
print(json.dumps({"recorded": recorded, "unrecorded": results}))
