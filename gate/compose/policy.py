"""Check the merged Compose configuration against the rules for an isolated stack.

Each `_check_*` function yields the ends of sentences, such as "must publish no port". To add a rule for
services, write such a function and list it in `find_violations`. This module does no I/O, and no message
quotes a secret.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gate.compose.owner import OWNER_LABEL
from gate.compose.topology import (
    GMS,
    GMS_PORT,
    KAFKA,
    LOOPBACK,
    MYSQL,
    OPENSEARCH,
    ROLES,
    STORES,
    SYSTEM_CLIENT_SECRET,
    SYSTEM_UPDATE,
    StackSettings,
)

Section = Mapping[str, Any]

MAX_MEMORY = 2 * 2**30
_INTERNAL_NETWORK = "default"
_BRIDGE_NETWORK = "bootstrap"
# An allowlist, because Compose keeps gaining ways to reach the host.
_SERVICE_KEYS = (
    *("command", "depends_on", "environment", "healthcheck", "hostname", "image", "labels", "logging"),
    *("mem_limit", "networks", "platform", "ports", "pull_policy", "restart", "volumes"),
)
_HEAP_VARIABLES = {
    KAFKA: "KAFKA_HEAP_OPTS",
    OPENSEARCH: "OPENSEARCH_JAVA_OPTS",
    SYSTEM_UPDATE: "JAVA_OPTS",
    GMS: "JAVA_OPTS",
}
_HEAP_OPTION = re.compile(r"-Xmx(\d+)([kmgKMG]?)")
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_FIXED_VARIABLES = {
    SYSTEM_UPDATE: {"DATAHUB_TELEMETRY_ENABLED": "false"},
    GMS: {
        "DATAHUB_TELEMETRY_ENABLED": "false",
        "USAGE_AGGREGATION_ENABLED": "false",
        "LOGGING_LEVEL_COM_LINKEDIN": "INFO",
        "SPRING_KAFKA_CONSUMER_PROPERTIES_AUTO_COMMIT_INTERVAL_MS": "50",
    },
}
# With any other value, a stack that was emptied could show its last user's data, or write to the next one's.
_REUSABLE_GMS_VARIABLES = {
    "CACHE_CLIENT_ENTITY_CLIENT_ENABLED": "false",
    "CACHE_CLIENT_USAGE_CLIENT_ENABLED": "false",
    "CACHE_ENTITY_COUNTS_TTL_SECONDS": "1",
    "CACHE_KEY_ASPECT_ENTITY_COUNTS_ENABLED": "false",
    "DATAHUB_ANALYTICS_TRACING_ENABLED": "false",
    "DATASET_STATS_SUMMARY_BATCH_LOAD_ENABLED": "false",
    "ENABLE_INGESTION_SCHEDULER_HOOK": "false",
    "ENTITY_GRAPH_CACHE_ENABLED": "false",
    "INGESTION_SCHEDULER_DELAYINTERVALSECONDS": "31536000",
    "LINEAGE_SEARCH_CACHE_ENABLED": "false",
    "POLICY_CACHE_REFRESH_INTERVAL_SECONDS": "1",
}
_DATAHUB_SECRETS = {
    "DATAHUB_TOKEN_SERVICE_SIGNING_KEY": "DATAHUB_TOKEN_SERVICE_SIGNING_KEY",
    "DATAHUB_TOKEN_SERVICE_SALT": "DATAHUB_TOKEN_SERVICE_SALT",
    "EBEAN_DATASOURCE_PASSWORD": "GATE_DATABASE_PASSWORD",
    SYSTEM_CLIENT_SECRET: SYSTEM_CLIENT_SECRET,  # generated only for the releases that need it
}
# For each service: its variables, and which of the run's secrets each must be set to.
_SECRETS = {
    MYSQL: {"MYSQL_PASSWORD": "GATE_DATABASE_PASSWORD", "MYSQL_ROOT_PASSWORD": "GATE_DATABASE_PASSWORD"},
    SYSTEM_UPDATE: _DATAHUB_SECRETS,
    GMS: _DATAHUB_SECRETS,
}
_WAITS_FOR = {
    SYSTEM_UPDATE: dict.fromkeys(STORES, "service_healthy"),
    GMS: {SYSTEM_UPDATE: "service_completed_successfully"},
}


def find_violations(config: Section, settings: StackSettings) -> list[str]:
    """Return a sentence for each rule of an isolated DataHub stack that `compose config`'s output breaks.

    The rules cover the images, labels, memory limits, networks, ports, mounts, variables, health checks and
    start order.
    """
    services = _get_section(config, "services")
    found = [f"the project {text}" for text in _check_project(config, settings)]
    for name in ROLES:
        if name not in services:
            continue
        for rule in (
            _check_service_keys,
            _check_memory,
            _check_networking,
            _check_mounts,
            _check_environment,
            _check_healthcheck,
            _check_dependencies,
        ):
            found += (f"service `{name}` {text}" for text in rule(name, services[name], settings))
    for kind in ("network", "volume"):
        for name, resource in _get_section(config, f"{kind}s").items():
            found += (
                f"{kind} `{name}` {text}" for text in _check_resource(kind, name, resource or {}, settings)
            )
    return found


def _get_section(parent: Section, key: str) -> Section:
    """Return a nested section, or an empty one if it is missing or null."""
    return parent.get(key) or {}


def _check_allowed_keys(section: Section, allowed: Collection[str]) -> Iterator[str]:
    """Yield a complaint for each key with a value that is neither allowed nor a Compose `x-` extension."""
    for key, value in section.items():
        if value and key not in allowed and not key.startswith("x-"):
            yield f"must not set `{key}`"


def _check_owner_label(section: Section, settings: StackSettings) -> Iterator[str]:
    """Yield a complaint unless a service, network or volume has the label that names this run as owner."""
    if _get_section(section, "labels").get(OWNER_LABEL) != settings.owner:
        yield f"must carry the label `{OWNER_LABEL}`, by which `clean` finds it"


def _check_project(config: Section, settings: StackSettings) -> Iterator[str]:
    """Yield complaints unless the Compose project has the run's name, five services and two networks.

    The services and networks must be exactly the expected ones, and no unknown top-level key may be set.
    """
    yield from _check_allowed_keys(config, ("name", "services", "networks", "volumes"))
    if config.get("name") != settings.project:
        yield f"must be named {settings.project}"
    for kind, wanted in (("service", set(ROLES)), ("network", {_INTERNAL_NETWORK, _BRIDGE_NETWORK})):
        present = set(_get_section(config, f"{kind}s"))
        yield from (f"lacks the {kind} `{name}`" for name in sorted(wanted - present))
        yield from (f"must not have the {kind} `{name}`" for name in sorted(present - wanted))


def _check_resource(kind: str, name: str, resource: Section, settings: StackSettings) -> Iterator[str]:
    """Yield complaints unless a network or volume has this project's name prefix and owner label.

    It may set no unknown key. The `default` network must be internal, and no other may be.
    """
    yield from _check_allowed_keys(resource, ("name", "labels", "internal"))
    yield from _check_owner_label(resource, settings)
    if resource.get("name") != f"{settings.project}_{name}":
        yield f"must be named after the project, not {resource.get('name')}"
    if kind == "network" and bool(resource.get("internal")) != (name == _INTERNAL_NETWORK):
        yield "must be internal" if name == _INTERNAL_NETWORK else "must be an ordinary bridge"


def _check_service_keys(name: str, service: Section, settings: StackSettings) -> Iterator[str]:
    """Yield complaints unless a Compose service has the locked image and the gate's basic settings.

    Those are the platform, the owner label, a log of limited size, no pulls, no restarts and no unknown keys.
    """
    yield from _check_allowed_keys(service, _SERVICE_KEYS)
    yield from _check_owner_label(service, settings)
    wanted = {
        "image": settings.image(name),
        "platform": settings.platform,
        "pull_policy": "never",
        "restart": "no",
    }
    yield from (f"must have `{key}: {value}`" for key, value in wanted.items() if service.get(key) != value)
    logging = _get_section(service, "logging")
    if logging.get("driver") != "json-file" or "max-size" not in _get_section(logging, "options"):
        yield "must keep a bounded `json-file` log"


def _check_memory(name: str, service: Section, _settings: StackSettings) -> Iterator[str]:
    """Yield a complaint unless a service has a `mem_limit` of at most 2 GiB, and any JVM a smaller -Xmx."""
    limit = int(service.get("mem_limit") or 0)
    if not 0 < limit <= MAX_MEMORY:
        yield f"must have a `mem_limit` of at most {MAX_MEMORY // 2**30} GiB"
    elif variable := _HEAP_VARIABLES.get(name):
        heaps = _parse_heap_sizes(_get_section(service, "environment").get(variable) or "")
        if not heaps or max(heaps) >= limit:
            yield f"must bound its heap below its `mem_limit`, with -Xmx in {variable}"


def _parse_heap_sizes(java_options: str) -> list[int]:
    """Return the size in bytes of each -Xmx option."""
    matches = [_HEAP_OPTION.fullmatch(option) for option in java_options.split()]
    return [int(match[1]) * _UNITS[match[2].lower()] for match in matches if match]


def _check_networking(name: str, service: Section, _settings: StackSettings) -> Iterator[str]:
    """Yield complaints unless a Compose service has exactly the networks and ports that it should.

    Kafka, MySQL and OpenSearch join only the internal network, and the others the bridge network too. Only
    GMS publishes a port, which is an ephemeral one on 127.0.0.1.
    """
    wanted = [_INTERNAL_NETWORK] if name in STORES else [_BRIDGE_NETWORK, _INTERNAL_NETWORK]
    if sorted(_get_section(service, "networks")) != wanted:
        yield f"must join exactly the networks {', '.join(wanted)}"
    ports = [
        (port.get("host_ip"), str(port.get("published") or 0), port.get("target"), port.get("protocol"))
        for port in service.get("ports") or ()
    ]
    if name == GMS and ports != [(LOOPBACK, "0", GMS_PORT, "tcp")]:
        yield f"must publish {GMS_PORT} alone, on an ephemeral port of {LOOPBACK}"
    elif name != GMS and ports:
        yield "must publish no port"


def _check_mounts(_name: str, service: Section, _settings: StackSettings) -> Iterator[str]:
    """Yield a complaint for each mount of a service that is not a named volume, such as a host folder."""
    for mount in service.get("volumes") or ():
        if mount.get("type") != "volume" or not mount.get("source"):
            yield f"must mount only the project's named volumes, unlike {mount.get('target')}"


def _check_environment(name: str, service: Section, settings: StackSettings) -> Iterator[str]:
    """Yield a complaint for each environment variable of a Compose service that is wrong.

    Some must have fixed values, such as telemetry being off. Passwords and keys must be this run's secrets,
    and no proxy variable may be set.
    """
    environment = _get_section(service, "environment")
    fixed = _FIXED_VARIABLES.get(name, {})
    if name == GMS and settings.reusable:
        fixed = fixed | _REUSABLE_GMS_VARIABLES
    for variable, value in fixed.items():
        if environment.get(variable) != value:
            yield f"must set {variable} to {value}"
    for variable, secret in _SECRETS.get(name, {}).items():
        if secret in settings.secrets and environment.get(variable) != settings.secrets[secret]:
            yield f"must take {variable} from this run's secrets"
    yield from (f"must not set {variable}" for variable in environment if variable.lower().endswith("_proxy"))


def _check_healthcheck(name: str, service: Section, _settings: StackSettings) -> Iterator[str]:
    """Yield a complaint unless a service has a health check that can fail. SystemUpdate needs none."""
    check = _get_section(service, "healthcheck")
    if name != SYSTEM_UPDATE and (check.get("disable") or not _can_fail(check.get("test") or ["NONE"])):
        yield "must have a health check that can fail"


def _can_fail(test: list[str]) -> bool:
    """Return whether a Compose health check's `test` can report an unhealthy service.

    It cannot be trusted to if it is empty, starts with a command such as `true` or `echo`, contains `|`,
    `||`, `;` or `&`, or runs `curl` without `--fail`.
    """
    form, *words = test
    if form == "CMD-SHELL":
        script = " ".join(words).strip().replace("\n", " ; ")
        lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        lexer.commenters = ""
        try:
            words = list(lexer)
        except ValueError:
            return False
    if not words or words[0] in ("true", ":", "exit", "echo") or {"&", "|", "||", ";"} & set(words):
        return False
    return words[0] != "curl" or "--fail" in words


def _check_dependencies(name: str, service: Section, _settings: StackSettings) -> Iterator[str]:
    """Yield a complaint for each `depends_on` condition that a service must have and lacks.

    SystemUpdate must wait until Kafka, MySQL and OpenSearch are healthy, and GMS until SystemUpdate succeeds.
    """
    for other, condition in _WAITS_FOR.get(name, {}).items():
        dependency = _get_section(_get_section(service, "depends_on"), other)
        if dependency.get("condition") != condition or not dependency.get("required"):
            yield f"must depend on `{other}` with the condition {condition}"
