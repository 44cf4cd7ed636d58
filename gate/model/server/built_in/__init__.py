"""The entities that a new DataHub has before anything is ingested.

They follow the bootstrap data of v1.7.0, without its descriptions and without the options in the recipes of
its ingestion sources. No schema lists them, so they may lag behind DataHub. A file that names a missing
platform in `allowedPlatforms` needs that platform's `dataPlatformInfo` as a preload.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.built_in.platforms import list_platforms
from gate.model.server.built_in.policies import ROOT_USER, SYSTEM_POLICIES, list_policies
from gate.model.server.store import NO_RUN_ID, SYSTEM_ACTOR, Row, Store, Value
from gate.values import PathSteps

__all__ = [
    "SYSTEM_POLICIES",
    "TYPES_WITH_EDGES",
    "UNLISTED_TYPES",
    "create_store",
    "entities",
    "list_inexact_paths",
    "suggest_built_in",
]

# Start-up also keeps its own records, under ids that depend on the installation.
UNLISTED_TYPES = frozenset({"dataHubUpgrade"})
TYPES_WITH_EDGES = frozenset({"dataHubPageTemplate", "dataHubPolicy", "globalSettings"})

_AVATAR = (
    "https://raw.githubusercontent.com/datahub-project/datahub/master"
    "/datahub-web-react/src/images/default_avatar.png"
)
_DATA_TYPES = ("date", "number", "rich_text", "string", "urn")
_OWNERSHIP_TYPES = ("business_owner", "data_steward", "none", "technical_owner")
_ROLES = ("Admin", "Editor", "Reader")
# The name and the type of each module of a page, by its id.
_PAGE_MODULES = {
    "assets": ("Assets", "ASSETS"),
    "child_hierarchy": ("Children", "CHILD_HIERARCHY"),
    "columns": ("Columns", "COLUMNS"),
    "data_products": ("Data Products", "DATA_PRODUCTS"),
    "lineage": ("Lineage", "LINEAGE"),
    "output_ports": ("Output Ports", "OUTPUT_PORTS"),
    "platforms": ("Platforms", "PLATFORMS"),
    "related_terms": ("Related Terms", "RELATED_TERMS"),
    "top_domains": ("Domains", "DOMAINS"),
    "your_assets": ("Your Assets", "OWNED_ASSETS"),
}
_HOME_PAGE = "urn:li:dataHubPageTemplate:home_default_1"
_HOME_PAGE_ROWS = (["your_assets"], ["top_domains", "platforms"])
# The schedule of each ingestion source, and the version of the step that creates it.
_INGESTION_SOURCES = {"datahub-documents": ("*/15 * * * *", 2), "datahub-gc": ("0 1 * * *", 8)}
_VERSIONS_KEPT = {"(*,*)": 20, "(dataHubExecutionRequest,dataHubExecutionRequestResult)": 1}
_ASPECTS_WITH_STAMPS = ("dataHubPageModuleProperties", "dataHubPageTemplateProperties", "ownershipTypeInfo")
# The required fields in which the model has only a placeholder for what start-up writes.
_INEXACT_PATHS: dict[str, tuple[PathSteps, ...]] = {
    **dict.fromkeys(_ASPECTS_WITH_STAMPS, (("created",), ("lastModified",))),
    "dataHubIngestionSourceInfo": (("config", "recipe"),),
    "dataHubPolicyInfo": (("description",),),
    "dataHubRoleInfo": (("description",),),
}


class _BuiltIn(NamedTuple):
    """What start-up writes for one entity, apart from its key and its audit stamps."""

    aspects: Mapping[str, Value]
    run_id: str = NO_RUN_ID


def create_store(schema: Schema, started: int) -> Store:
    """Return the store of a DataHub that started at this time, and into which nothing has been ingested.

    A built-in entity's rows are made when they are first read.
    """

    @cache
    def load_rows(urn: str) -> Mapping[str, Row]:
        entity = entities(schema)[urn]
        entity_type = urns.entity_type(urn)
        stamp = {"time": started, "actor": SYSTEM_ACTOR}
        values = {schema.key_aspect(entity_type): schema.key_of(urn) or {}, **entity.aspects}
        rows = {}
        for name, value in values.items():
            stamps = {"created": stamp, "lastModified": stamp} if name in _ASPECTS_WITH_STAMPS else {}
            cause = Proposal(urn, entity_type, name, value=value | stamps)
            rows[name] = Row(cause.value, cause, False, entity.run_id, started, started)
        return rows

    return Store(entities(schema).keys(), load_rows)


@cache
def entities(schema: Schema) -> Mapping[str, _BuiltIn]:
    """Return the built-in entities by URN. Those of a type that the schema lacks are left out."""
    created = dict(_list_singletons())

    def add(entity_type: str, aspect: str, values: Iterable[tuple[str, Value]], step: str = "") -> None:
        run_id = f"bootstrap-{step}" if step else NO_RUN_ID
        for name, value in values:
            created[f"urn:li:{entity_type}:{name}"] = _BuiltIn({aspect: value}, run_id)

    roles = ((name, {"name": name, "description": "", "editable": False}) for name in _ROLES)
    owners = ((f"__system__{name}", {"name": _to_title(name)}) for name in _OWNERSHIP_TYPES)
    data_types = (_describe_type(name, _to_title(name)) for name in _DATA_TYPES)
    add("dataPlatform", "dataPlatformInfo", list_platforms(), "data-platforms-v15")
    add("dataType", "dataTypeInfo", data_types, "data-types-v1")
    add("ownershipType", "ownershipTypeInfo", owners, "ownership-types-v1")
    add("dataHubRole", "dataHubRoleInfo", roles, "roles-v1")
    add("dataHubPageModule", "dataHubPageModuleProperties", _list_page_modules(), "page-modules-v9")
    add("dataHubPolicy", "dataHubPolicyInfo", list_policies())
    add("entityType", "entityTypeInfo", (_describe_type(name, name) for name in schema.entities))
    for scope, count in _VERSIONS_KEPT.items():
        config = {"retention": {"version": {"maxVersions": count}}}
        add("dataHubRetention", "dataHubRetentionConfig", [(scope, config)])
    for name, (schedule, version) in _INGESTION_SOURCES.items():
        source = name, _build_ingestion_source(name, schedule)
        add("dataHubIngestionSource", "dataHubIngestionSourceInfo", [source], f"ingestion-{name}-v{version}")
    return {urn: entity for urn, entity in created.items() if urns.entity_type(urn) in schema.entities}


def list_inexact_paths(urn: str, aspect: str, schema: Schema) -> tuple[PathSteps, ...]:
    """Return the paths at which a real server's built-in aspect has another value than the model's."""
    return _INEXACT_PATHS.get(aspect, ()) if urn in entities(schema) else ()


def _list_singletons() -> Iterator[tuple[str, _BuiltIn]]:
    """Yield the entities that are the only ones of their type: the user, the home page and the settings."""
    user: dict[str, Value] = {
        "corpUserInfo": {"active": True, "displayName": "DataHub", "title": "DataHub", "system": True},
        "corpUserEditableInfo": {"teams": [], "skills": [], "pictureLink": _AVATAR},
    }
    yield ROOT_USER, _BuiltIn(user, "bootstrap-root-user-v5")
    page = {
        "rows": [
            {"modules": [urns.join("dataHubPageModule", name) for name in row]} for row in _HOME_PAGE_ROWS
        ],
        "surface": {"surfaceType": "HOME_PAGE"},
        "visibility": {"scope": "GLOBAL"},
    }
    yield _HOME_PAGE, _BuiltIn({"dataHubPageTemplateProperties": page}, "bootstrap-page-templates-v3")
    settings = {
        "views": {},
        "docPropagation": {"enabled": True, "columnPropagationEnabled": True},
        "homePage": {"defaultTemplate": _HOME_PAGE},
    }
    yield "urn:li:globalSettings:0", _BuiltIn({"globalSettingsInfo": settings})


def _to_title(identifier: str) -> str:
    """Turn an identifier such as `rich_text` into a name such as `Rich Text`."""
    return identifier.replace("_", " ").title()


def _describe_type(name: str, display_name: str) -> tuple[str, Value]:
    """Return the id of a built-in data type or entity type, and the aspect that names it."""
    return f"datahub.{name}", {"qualifiedName": f"datahub.{name}", "displayName": display_name}


def _list_page_modules() -> Iterator[tuple[str, Value]]:
    """Yield the id and the properties of each built-in module of a page."""
    for module_id, (name, module_type) in _PAGE_MODULES.items():
        yield module_id, {"name": name, "type": module_type, "visibility": {"scope": "GLOBAL"}, "params": {}}


def _build_ingestion_source(name: str, schedule: str) -> Value:
    """Build the `dataHubIngestionSourceInfo` of one of DataHub's own jobs. Its recipe has no options."""
    config = {
        "recipe": json.dumps({"source": {"type": name, "config": {}}}, separators=(",", ":")),
        "executorId": "default",
        "debugMode": False,
        "extraArgs": {"extra_env_vars": "{}"} if name == "datahub-documents" else {},
    }
    return {
        "name": name,
        "type": name,
        "schedule": {"interval": schedule, "timezone": "UTC"},
        "config": config,
        "source": {"type": "SYSTEM"},
    }


def suggest_built_in(text: str, entity_type: str, schema: Schema) -> str:
    """Return a "did you mean" clause with the built-in entity's URN that a wrong text resembles.

    If there is none of that entity type, the clause advises to use a built-in entity or to ingest this one
    first.
    """
    meant = _urns_by_loose_form(schema).get(_to_loose_form(f"urn:li:{entity_type}:{text}"))
    is_other = meant and meant != text  # The text itself is built in only if that entity has been deleted.
    return f"; did you mean `{meant}`?" if is_other else "; use one that is built in, or ingest it first"


@cache
def _urns_by_loose_form(schema: Schema) -> dict[tuple[str, ...], str]:
    """Return the URNs of a fresh DataHub, keyed by prefix, entity type and last word in lower case."""
    return {_to_loose_form(urn): urn for urn in entities(schema)}


def _to_loose_form(urn: str) -> tuple[str, ...]:
    """Reduce a URN to its prefix, its entity type and its last word, all in lower case."""
    words = re.split("[:.]", urn.lower())
    return *words[:3], words[-1]
