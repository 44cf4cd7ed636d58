"""Holds the merged Compose configuration to the topology's rules. No I/O, and no message quotes a secret."""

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
    PLATFORM,
    ROLES,
    STORES,
    SYSTEM_UPDATE,
    StackSettings,
)

Section = Mapping[str, Any]

MAX_MEMORY = 2 * 2**30
_INTERNAL, _BRIDGE = "default", "bootstrap"
# A list of what may be set, because Compose keeps gaining ways to reach the host.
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
_DATAHUB_SECRETS = {
    "DATAHUB_TOKEN_SERVICE_SIGNING_KEY": "DATAHUB_TOKEN_SERVICE_SIGNING_KEY",
    "DATAHUB_TOKEN_SERVICE_SALT": "DATAHUB_TOKEN_SERVICE_SALT",
    "EBEAN_DATASOURCE_PASSWORD": "GATE_DATABASE_PASSWORD",
}
_SECRETS = {
    MYSQL: dict.fromkeys(("MYSQL_PASSWORD", "MYSQL_ROOT_PASSWORD"), "GATE_DATABASE_PASSWORD"),
    SYSTEM_UPDATE: _DATAHUB_SECRETS,
    GMS: _DATAHUB_SECRETS,
}
_WAITS_FOR = {
    SYSTEM_UPDATE: dict.fromkeys(STORES, "service_healthy"),
    GMS: {SYSTEM_UPDATE: "service_completed_successfully"},
}


def breaches(config: Section, plan: StackSettings) -> list[str]:
    """Every way in which the output of `compose config` departs from the topology."""
    services = _section(config, "services")
    found = [f"the project {text}" for text in _project(config, plan)]
    for name in (name for name in ROLES if name in services):
        for rule in (_settings, _memory, _reach, _mounts, _environment, _health, _order):
            found += (f"service `{name}` {text}" for text in rule(name, services[name], plan))
    for kind in ("network", "volume"):
        for name, resource in _section(config, f"{kind}s").items():
            found += (f"{kind} `{name}` {text}" for text in _resource(kind, name, resource or {}, plan))
    return found


def _section(parent: Section, key: str) -> Section:
    return parent.get(key) or {}


def _only(section: Section, allowed: Collection[str]) -> Iterator[str]:
    for key, value in section.items():
        if value and key not in allowed and not key.startswith("x-"):
            yield f"must not set `{key}`"


def _owned(section: Section, plan: StackSettings) -> Iterator[str]:
    if _section(section, "labels").get(OWNER_LABEL) != plan.owner:
        yield f"must carry the label `{OWNER_LABEL}`, by which `clean` finds it"


def _project(config: Section, plan: StackSettings) -> Iterator[str]:
    yield from _only(config, ("name", "services", "networks", "volumes"))
    if config.get("name") != plan.project:
        yield f"must be named {plan.project}"
    for kind, wanted in (("service", set(ROLES)), ("network", {_INTERNAL, _BRIDGE})):
        present = set(_section(config, f"{kind}s"))
        yield from (f"lacks the {kind} `{name}`" for name in sorted(wanted - present))
        yield from (f"must not have the {kind} `{name}`" for name in sorted(present - wanted))


def _resource(kind: str, name: str, resource: Section, plan: StackSettings) -> Iterator[str]:
    yield from _only(resource, ("name", "labels", "internal"))
    yield from _owned(resource, plan)
    if resource.get("name") != f"{plan.project}_{name}":
        yield f"must be named after the project, not {resource.get('name')}"
    if kind == "network" and bool(resource.get("internal")) != (name == _INTERNAL):
        yield "must be internal" if name == _INTERNAL else "must be an ordinary bridge"


def _settings(name: str, service: Section, plan: StackSettings) -> Iterator[str]:
    yield from _only(service, _SERVICE_KEYS)
    yield from _owned(service, plan)
    wanted = {"image": plan.image(name), "platform": PLATFORM, "pull_policy": "never", "restart": "no"}
    yield from (f"must have `{key}: {value}`" for key, value in wanted.items() if service.get(key) != value)
    logging = _section(service, "logging")
    if logging.get("driver") != "json-file" or "max-size" not in _section(logging, "options"):
        yield "must keep a bounded `json-file` log"


def _memory(name: str, service: Section, _plan: StackSettings) -> Iterator[str]:
    limit = int(service.get("mem_limit") or 0)
    if not 0 < limit <= MAX_MEMORY:
        yield f"must have a `mem_limit` of at most {MAX_MEMORY // 2**30} GiB"
    elif variable := _HEAP_VARIABLES.get(name):
        heaps = _heap_sizes(_section(service, "environment").get(variable) or "")
        if not heaps or max(heaps) >= limit:
            yield f"must bound its heap below its `mem_limit`, with -Xmx in {variable}"


def _heap_sizes(java_options: str) -> list[int]:
    """In bytes, one for each -Xmx."""
    options = filter(None, map(_HEAP_OPTION.fullmatch, java_options.split()))
    return [int(option[1]) * _UNITS[option[2].lower()] for option in options]


def _reach(name: str, service: Section, _plan: StackSettings) -> Iterator[str]:
    wanted = [_INTERNAL] if name in STORES else [_BRIDGE, _INTERNAL]
    if sorted(_section(service, "networks")) != wanted:
        yield f"must join exactly the networks {', '.join(wanted)}"
    ports = [
        (port.get("host_ip"), str(port.get("published") or 0), port.get("target"), port.get("protocol"))
        for port in service.get("ports") or ()
    ]
    if name == GMS and ports != [(LOOPBACK, "0", GMS_PORT, "tcp")]:
        yield f"must publish {GMS_PORT} alone, on an ephemeral port of {LOOPBACK}"
    elif name != GMS and ports:
        yield "must publish no port"


def _mounts(_name: str, service: Section, _plan: StackSettings) -> Iterator[str]:
    for mount in service.get("volumes") or ():
        if mount.get("type") != "volume" or not mount.get("source"):
            yield f"must mount only the project's named volumes, unlike {mount.get('target')}"


def _environment(name: str, service: Section, plan: StackSettings) -> Iterator[str]:
    environment = _section(service, "environment")
    for variable, value in _FIXED_VARIABLES.get(name, {}).items():
        if environment.get(variable) != value:
            yield f"must set {variable} to {value}"
    for variable, secret in _SECRETS.get(name, {}).items():
        if environment.get(variable) != plan.secrets[secret]:
            yield f"must take {variable} from this run's secrets"
    yield from (f"must not set {variable}" for variable in environment if variable.lower().endswith("_proxy"))


def _health(name: str, service: Section, _plan: StackSettings) -> Iterator[str]:
    check = _section(service, "healthcheck")
    if name != SYSTEM_UPDATE and (check.get("disable") or not _can_fail(check.get("test") or ["NONE"])):
        yield "must have a health check that can fail"


def _can_fail(test: list[str]) -> bool:
    """Whether the check is one command whose own status decides."""
    form, *words = test
    if form == "CMD-SHELL":
        script = " ".join(words).strip().replace("\n", " ; ")
        lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(lexer)
        except ValueError:
            return False
    if not words or words[0] in ("true", ":", "exit", "echo") or {"&", "|", "||", ";"} & set(words):
        return False
    return words[0] != "curl" or "--fail" in words


def _order(name: str, service: Section, _plan: StackSettings) -> Iterator[str]:
    for other, condition in _WAITS_FOR.get(name, {}).items():
        dependency = _section(_section(service, "depends_on"), other)
        if dependency.get("condition") != condition or not dependency.get("required"):
            yield f"must depend on `{other}` with the condition {condition}"
