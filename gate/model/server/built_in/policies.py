"""The access policies that DataHub's start-up creates."""

from collections.abc import Iterator

from gate.model.server.store import Value

ROOT_USER = "urn:li:corpuser:datahub"
# DataHub refuses to delete these, or any of their aspects.
SYSTEM_POLICIES = frozenset({"urn:li:dataHubPolicy:0", "urn:li:dataHubPolicy:1"})

# The groups of privileges from which the policies are put together.
_ALL_PLATFORM = """
    APPLY_RETENTION_PRIVILEGE CREATE_BUSINESS_ATTRIBUTE CREATE_LOGICAL_MODELS
    GENERATE_PERSONAL_ACCESS_TOKENS GET_ANALYTICS_PRIVILEGE GET_ES_TASK_STATUS_PRIVILEGE
    GET_METADATA_CHANGE_LOG_EVENTS GET_PLATFORM_EVENTS GET_TIMESERIES_INDEX_SIZES_PRIVILEGE GET_TOPIC_EVENTS
    MANAGE_ACCESS_TOKENS MANAGE_BUSINESS_ATTRIBUTE MANAGE_DOCUMENTATION_FORMS MANAGE_DOCUMENTS
    MANAGE_DOMAINS MANAGE_FEATURES MANAGE_GLOBAL_ANNOUNCEMENTS MANAGE_GLOBAL_OWNERSHIP_TYPES
    MANAGE_GLOBAL_SETTINGS MANAGE_GLOBAL_VIEWS MANAGE_GLOSSARIES MANAGE_HOME_PAGE_TEMPLATES MANAGE_INGESTION
    MANAGE_POLICIES MANAGE_SECRETS MANAGE_SERVICE_ACCOUNTS MANAGE_STRUCTURED_PROPERTIES
    MANAGE_SYSTEM_OPERATIONS MANAGE_TAGS MANAGE_TESTS MANAGE_USERS_AND_GROUPS MANAGE_USER_CREDENTIALS
    RESTORE_INDICES_PRIVILEGE SET_WRITEABLE_PRIVILEGE TRUNCATE_TIMESERIES_INDEX_PRIVILEGE VIEW_ANALYTICS
    VIEW_STRUCTURED_PROPERTIES_PAGE
"""
_EDITOR_PLATFORM = """
    GENERATE_PERSONAL_ACCESS_TOKENS MANAGE_BUSINESS_ATTRIBUTE MANAGE_DOCUMENTATION_FORMS MANAGE_DOCUMENTS
    MANAGE_DOMAINS MANAGE_FEATURES MANAGE_GLOBAL_ANNOUNCEMENTS MANAGE_GLOSSARIES
    MANAGE_STRUCTURED_PROPERTIES MANAGE_TAGS VIEW_STRUCTURED_PROPERTIES_PAGE
"""
_READ = """
    ES_EXPLAIN_QUERY_PRIVILEGE GET_COUNTS_PRIVILEGE GET_ENTITY_PRIVILEGE GET_TIMELINE_PRIVILEGE
    GET_TIMESERIES_ASPECT_PRIVILEGE VIEW_ENTITY_PAGE
"""
_READ_STATISTICS = """
    VIEW_DATASET_OPERATIONS VIEW_DATASET_PROFILE VIEW_DATASET_USAGE
"""
_EDIT = """
    EDIT_DATASET_COL_BUSINESS_ATTRIBUTE_PRIVILEGE EDIT_DATASET_COL_DESCRIPTION
    EDIT_DATASET_COL_GLOSSARY_TERMS EDIT_DATASET_COL_TAGS EDIT_DEPRECATION_PRIVILEGE EDIT_DOMAINS_PRIVILEGE
    EDIT_ENTITY_ASSERTIONS EDIT_ENTITY_DATA_PRODUCTS EDIT_ENTITY_DOCS EDIT_ENTITY_DOC_LINKS
    EDIT_ENTITY_GLOSSARY_TERMS EDIT_ENTITY_INCIDENTS EDIT_ENTITY_PROPERTIES EDIT_ENTITY_QUERIES
    EDIT_ENTITY_STATUS EDIT_ENTITY_TAGS EDIT_LINEAGE EDIT_TAG_COLOR MANAGE_ASSET_SUMMARY
    MANAGE_DATA_PRODUCTS
"""
_OWN = """
    EDIT_CONTACT_INFO EDIT_ENTITY EDIT_ENTITY_OWNERS EDIT_GROUP_MEMBERS EDIT_USER_PROFILE
"""
_ADMINISTER = """
    DELETE_ENTITY EXECUTE_ENTITY PRODUCE_PLATFORM_EVENT_PRIVILEGE
"""
_EDITOR_ONLY = """
    PRODUCE_PLATFORM_EVENT_PRIVILEGE VIEW_STRUCTURED_PROPERTIES_PAGE
"""
_ROOT_ONLY = """
    DELETE_ENTITY EDIT_ENTITY EDIT_ENTITY_ASSERTIONS EDIT_LINEAGE EXECUTE_ENTITY MANAGE_ASSET_SUMMARY
    MANAGE_DATA_PRODUCTS MANAGE_GLOBAL_OWNERSHIP_TYPES PRODUCE_PLATFORM_EVENT_PRIVILEGE
"""
_VIEW = f"{_READ} SEARCH_PRIVILEGE"
_VIEW_ALL = f"{_VIEW} {_READ_STATISTICS}"

# Each policy's id, its name, to whom it applies, and its privileges. A capitalised actor is a role.
_PLATFORM_POLICIES = [
    ("0", "Root User - All Platform Privileges", "root", _ALL_PLATFORM),
    ("7", "All Users - Base Platform Privileges", "all", "GENERATE_PERSONAL_ACCESS_TOKENS VIEW_ANALYTICS"),
    ("admin-platform-policy", "Admins - Platform Policy", "Admin", _ALL_PLATFORM),
    ("editor-platform-policy", "Editors - Platform Policy", "Editor", _EDITOR_PLATFORM),
    ("reader-platform-policy", "Readers - Platform Policy", "Reader", ""),
]
_METADATA_POLICIES = [
    ("1", "Root User - Edit and View All Resources", "root", _VIEW_ALL + _ROOT_ONLY),
    ("view-entity-page-all", "All Users - View Entity Page", "all", _VIEW),
    ("view-dataset-sensitive", "All Users - View Dataset Sensitive Information", "all", _READ_STATISTICS),
    ("admin-metadata-policy", "Admins - Metadata Policy", "Admin", _VIEW_ALL + _EDIT + _OWN + _ADMINISTER),
    ("editor-metadata-policy", "Editors - Metadata Policy", "Editor", _VIEW_ALL + _EDIT + _EDITOR_ONLY),
    ("editor-metadata-policy-entities", "Editors - Edit Metadata Entities", "Editor", "EDIT_ENTITY"),
    (
        "reader-metadata-policy",
        "Readers - Metadata Policy",
        "Reader",
        f"{_VIEW_ALL} VIEW_STRUCTURED_PROPERTIES_PAGE",
    ),
    (
        "asset-owners-metadata-policy",
        "Asset Owners - Metadata Policy",
        "owners",
        _READ + _READ_STATISTICS + _EDIT + _OWN,
    ),
]
# These have a policy each to manage the data products of all domains.
_DATA_PRODUCT_MANAGERS = {"root": "Root User", "Admin": "Admins", "Editor": "Editors"}
_TYPES_THAT_EDITORS_EDIT = """
    chart container dashboard dataFlow dataJob dataProcessInstance dataProduct dataset document domain
    glossaryNode glossaryTerm notebook tag
"""


def list_policies() -> Iterator[tuple[str, Value]]:
    """Yield the id and the `dataHubPolicyInfo` of each built-in policy."""
    for policy_id, name, actor, privileges in _PLATFORM_POLICIES:
        yield policy_id, _build_policy("PLATFORM", name, actor, privileges)
    for policy_id, name, actor, privileges in _METADATA_POLICIES:
        policy = _build_policy("METADATA", name, actor, privileges)
        if policy_id == "editor-metadata-policy-entities":
            types = _TYPES_THAT_EDITORS_EDIT.split()
            criterion = {"field": "RESOURCE_TYPE", "values": types, "condition": "EQUALS"}
            policy["resources"] = {"allResources": False, "filter": {"criteria": [criterion]}}
            policy["editable"] = True
        yield policy_id, policy
    for actor, title in _DATA_PRODUCT_MANAGERS.items():
        name = f"{title} - Manage Data Products on All Domains"
        policy = _build_policy("METADATA", name, actor, "MANAGE_DATA_PRODUCTS")
        policy["resources"] = {"type": "domain", "allResources": True}
        yield f"{actor.lower()}-domain-manage-data-products-policy", policy


def _build_policy(policy_type: str, name: str, actor: str, privileges: str) -> Value:
    """Build the `dataHubPolicyInfo` of an active policy. Its description, which is required, is empty."""
    actors: Value = {
        "users": [ROOT_USER] if actor == "root" else [],
        "allUsers": actor == "all",
        "allGroups": False,
        "resourceOwners": actor == "owners",
    }
    if actor not in ("root", "all"):
        actors["groups"] = []
    if actor[0].isupper():
        actors["roles"] = [f"urn:li:dataHubRole:{actor}"]
    return {
        "displayName": name,
        "description": "",
        "type": policy_type,
        "state": "ACTIVE",
        "actors": actors,
        "privileges": sorted(privileges.split()),
        "editable": actor in ("all", "owners"),
    }
