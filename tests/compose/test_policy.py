"""The policy as a pure function: one sound configuration, and one edit of it for each breach."""

import json
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from gate.compose.owner import OWNER_LABEL
from gate.compose.policy import find_violations
from gate.compose.project import REUSABLE_OVERLAY
from gate.compose.topology import (
    GMS,
    KAFKA,
    MYSQL,
    OPENSEARCH,
    STORES,
    SYSTEM_UPDATE,
    StackSettings,
    generate_secrets,
)
from gate.host.redaction import Redactor
from gate.lockfile import ImageLock
from gate.release import Release

SETTINGS = StackSettings("gms-gate-0123456789ab-1", "owner", ImageLock.read(), generate_secrets(Redactor()))
GONE = object()
COMMIT_INTERVAL = "SPRING_KAFKA_CONSUMER_PROPERTIES_AUTO_COMMIT_INTERVAL_MS"
PORT = {"mode": "ingress", "host_ip": "127.0.0.1", "target": 8080, "protocol": "tcp"}


def sound():
    """Shaped as `compose config --format json` prints it."""
    owned = {"labels": {OWNER_LABEL: "owner"}}
    password = SETTINGS.secrets["GATE_DATABASE_PASSWORD"]
    datahub = {name: value for name, value in SETTINGS.secrets.items() if name.startswith("DATAHUB")}
    datahub |= {"EBEAN_DATASOURCE_PASSWORD": password, "JAVA_OPTS": "-Xms1g -Xmx1g"}
    datahub |= {"DATAHUB_TELEMETRY_ENABLED": "false", "USAGE_AGGREGATION_ENABLED": "false"}
    datahub |= {"LOGGING_LEVEL_COM_LINKEDIN": "INFO", COMMIT_INTERVAL: "50"}

    def service(name, environment, **settings):
        return owned | {
            "image": SETTINGS.image(name),
            "entrypoint": None,
            "environment": environment,
            "healthcheck": {"test": ["CMD-SHELL", "probe -h 'a&b' -u $$USER >/dev/null 2>&1"]},
            "logging": {"driver": "json-file", "options": {"max-size": "20m"}},
            "mem_limit": "2147483648",
            "networks": dict.fromkeys(["default"] if name in STORES else ["bootstrap", "default"]),
            "platform": "linux/amd64",
            "pull_policy": "never",
            "restart": "no",
            **settings,
        }

    def after(names, condition):
        return {name: {"condition": condition, "required": True} for name in names}

    data = [{"type": "volume", "source": "data", "target": "/data", "volume": {}}]
    services = {
        KAFKA: service(KAFKA, {"KAFKA_HEAP_OPTS": "-Xmx512m", "KAFKA_ZOOKEEPER_CONNECT": None}),
        MYSQL: service(MYSQL, {"MYSQL_PASSWORD": password, "MYSQL_ROOT_PASSWORD": password}, volumes=data),
        OPENSEARCH: service(OPENSEARCH, {"OPENSEARCH_JAVA_OPTS": "-Xms768m -Xmx1024m -Da=b"}),
        SYSTEM_UPDATE: service(SYSTEM_UPDATE, datahub, depends_on=after(STORES, "service_healthy")),
        GMS: service(
            GMS, datahub, ports=[PORT], depends_on=after([SYSTEM_UPDATE], "service_completed_successfully")
        ),
    }
    config = {
        "name": SETTINGS.project,
        "services": services,
        "networks": {
            "default": owned | {"name": f"{SETTINGS.project}_default", "ipam": {}, "internal": True},
            "bootstrap": owned | {"name": f"{SETTINGS.project}_bootstrap", "ipam": {}, "external": False},
        },
        "volumes": {"data": owned | {"name": f"{SETTINGS.project}_data"}},
        "x-note": "an extension",
    }
    return json.loads(json.dumps(config))


def edited(path, value):
    config = parent = sound()
    *keys, last = path.split("/")
    for key in keys:
        parent = parent[key]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return config


def bind(source):
    return [{"type": "bind", "source": source, "target": source}]


BREACHES = [
    ("name", "datahub", "must be named gms-gate-"),
    ("secrets", {"key": {"file": "/key"}}, "must not set `secrets`"),
    ("services/frontend-quickstart", {"image": "x"}, "must not have the service `frontend-quickstart`"),
    (f"services/{KAFKA}", GONE, f"lacks the service `{KAFKA}`"),
    (f"services/{MYSQL}/image", "mysql:8.2", "must have `image: mysql:8.2@sha256:"),
    (f"services/{MYSQL}/image", SETTINGS.image(KAFKA), "must have `image: mysql:8.2@sha256:"),
    (f"services/{MYSQL}/platform", GONE, "platform: linux/amd64"),
    (f"services/{MYSQL}/pull_policy", "missing", "pull_policy: never"),
    (f"services/{MYSQL}/restart", "on-failure", "restart: no"),
    (f"services/{MYSQL}/labels", GONE, "must carry the label"),
    (f"services/{MYSQL}/logging/driver", "syslog", "bounded `json-file` log"),
    (f"services/{MYSQL}/logging/options", GONE, "bounded `json-file` log"),
    *(
        (f"services/{GMS}/{key}", value, f"must not set `{key}`")
        for key, value in {
            "build": {"context": "."},
            "cap_add": ["SYS_ADMIN"],
            "container_name": "datahub-gms",
            "devices": ["/dev/kvm"],
            "entrypoint": ["sh"],
            "expose": ["4319"],
            "extra_hosts": ["search=host-gateway"],
            "network_mode": "host",
            "pid": "host",
            "privileged": True,
            "profiles": ["quickstart"],
            "scale": 2,
            "use_api_socket": True,
            "volumes_from": ["container:other"],
        }.items()
    ),
    (f"services/{MYSQL}/mem_limit", GONE, "`mem_limit` of at most 2 GiB"),
    (f"services/{MYSQL}/mem_limit", "-1", "`mem_limit` of at most 2 GiB"),
    (f"services/{MYSQL}/mem_limit", "2147483649", "`mem_limit` of at most 2 GiB"),
    (f"services/{SYSTEM_UPDATE}/environment/JAVA_OPTS", GONE, "-Xmx in JAVA_OPTS"),
    (f"services/{GMS}/environment/JAVA_OPTS", "-Xmx1g -Xmx2G", "-Xmx in JAVA_OPTS"),
    (f"services/{KAFKA}/environment/KAFKA_HEAP_OPTS", "-Xms512m", "-Xmx in KAFKA_HEAP_OPTS"),
    (f"services/{OPENSEARCH}/mem_limit", "1073741824", "-Xmx in OPENSEARCH_JAVA_OPTS"),
    (f"services/{MYSQL}/networks/bootstrap", None, "exactly the networks default"),
    (f"services/{GMS}/networks/bootstrap", GONE, "exactly the networks bootstrap, default"),
    (f"services/{MYSQL}/ports", [PORT], "must publish no port"),
    (f"services/{SYSTEM_UPDATE}/ports", [PORT], "must publish no port"),
    *(
        (f"services/{GMS}/ports", ports, "ephemeral port of 127.0.0.1")
        for ports in (
            [],
            [PORT | {"host_ip": "0.0.0.0"}],
            [{"target": 8080, "protocol": "tcp"}],
            [PORT | {"published": "8080"}],
            [PORT, PORT | {"target": 4319}],
        )
    ),
    (f"services/{GMS}/volumes", bind("/home/me/.datahub"), "unlike /home/me/.datahub"),
    (f"services/{GMS}/volumes", bind("/var/run/docker.sock"), "unlike /var/run/docker.sock"),
    (f"services/{GMS}/volumes", [{"type": "volume", "target": "/nameless"}], "unlike /nameless"),
    *(
        (f"services/{service}/environment/{variable}", value, variable)
        for service, variable, value in (
            (GMS, "DATAHUB_TELEMETRY_ENABLED", "true"),
            (SYSTEM_UPDATE, "DATAHUB_TELEMETRY_ENABLED", GONE),
            (GMS, "USAGE_AGGREGATION_ENABLED", "true"),
            (GMS, "LOGGING_LEVEL_COM_LINKEDIN", "DEBUG"),
            (GMS, COMMIT_INTERVAL, GONE),
            (GMS, "DATAHUB_TOKEN_SERVICE_SALT", ""),
            (SYSTEM_UPDATE, "DATAHUB_TOKEN_SERVICE_SIGNING_KEY", GONE),
            (GMS, "EBEAN_DATASOURCE_PASSWORD", "datahub"),
            (SYSTEM_UPDATE, "EBEAN_DATASOURCE_PASSWORD", "datahub"),
            (MYSQL, "MYSQL_PASSWORD", "datahub"),
            (MYSQL, "MYSQL_ROOT_PASSWORD", SETTINGS.secrets["DATAHUB_TOKEN_SERVICE_SALT"]),
            (KAFKA, "https_proxy", "http://127.0.0.1:1"),
        )
    ),
    (f"services/{GMS}/healthcheck", GONE, "can fail"),
    (f"services/{KAFKA}/healthcheck/disable", True, "can fail"),
    *(
        (f"services/{OPENSEARCH}/healthcheck/test", test, "can fail")
        for test in (
            ["NONE"],
            ["CMD", "true"],
            ["CMD-SHELL", "curl --fail http://search:9200/health?wait_for_status=yellow&timeout=0s"],
            ["CMD-SHELL", "curl http://search:9200/"],
            ["CMD-SHELL", "probe || true"],
            ["CMD-SHELL", "probe; exit 0"],
            ["CMD-SHELL", "probe\nexit 0"],
            ["CMD-SHELL", "probe http://search/#top&"],
            ["CMD-SHELL", "probe | cat"],
            ["CMD-SHELL", "probe 'unclosed"],
        )
    ),
    (f"services/{GMS}/depends_on", GONE, "service_completed_successfully"),
    (f"services/{GMS}/depends_on/{SYSTEM_UPDATE}/required", False, "service_completed_successfully"),
    (f"services/{SYSTEM_UPDATE}/depends_on/{MYSQL}/condition", "service_started", "service_healthy"),
    ("networks/bootstrap", GONE, "lacks the network `bootstrap`"),
    ("networks/default/internal", GONE, "must be internal"),
    ("networks/bootstrap/internal", True, "must be an ordinary bridge"),
    ("networks/default/name", "datahub_network", "not datahub_network"),
    ("networks/bootstrap/external", True, "must not set `external`"),
    ("networks/bootstrap/driver", "macvlan", "must not set `driver`"),
    ("networks/default/labels", {OWNER_LABEL: "another"}, "must carry the label"),
    ("volumes/data/name", "datahub_mysqldata", "not datahub_mysqldata"),
    ("volumes/data/external", True, "must not set `external`"),
    ("volumes/data/driver_opts", {"o": "bind", "device": "/home"}, "must not set `driver_opts`"),
    ("volumes/data/labels", GONE, "must carry the label"),
]


def test_a_sound_configuration_passes():
    assert find_violations(sound(), SETTINGS) == []
    assert find_violations(edited(f"services/{GMS}/ports", [PORT | {"published": "0"}]), SETTINGS) == []


@pytest.mark.parametrize(("path", "value", "words"), BREACHES, ids=[path for path, _, _ in BREACHES])
def test_each_breach_is_named(path, value, words):
    (breach,) = find_violations(edited(path, value), SETTINGS)
    assert words in breach
    assert not any(secret in breach for secret in SETTINGS.secrets.values())


def test_all_breaches_are_listed_together():
    config = edited("networks/default/internal", False)
    for service in config["services"].values():
        service["privileged"] = True
    assert len(find_violations(config, SETTINGS)) == 6


def test_a_reusable_stack_must_also_keep_its_caches_off():
    settings = replace(SETTINGS, reusable=True)
    config = sound()
    environment = config["services"][GMS]["environment"]
    environment |= YAML(typ="safe").load(REUSABLE_OVERLAY)["services"][GMS]["environment"]
    assert find_violations(config, settings) == []
    del environment["LINEAGE_SEARCH_CACHE_ENABLED"]
    assert find_violations(config, settings) == [
        f"service `{GMS}` must set LINEAGE_SEARCH_CACHE_ENABLED to false"
    ]


def test_a_release_that_needs_the_system_client_secret_must_get_this_runs():
    new = generate_secrets(Redactor(), Release("1.7.0.1"))
    settings = replace(SETTINGS, secrets=new | dict(SETTINGS.secrets))
    assert find_violations(sound(), settings) == [
        f"service `{name}` must take DATAHUB_SYSTEM_CLIENT_SECRET from this run's secrets"
        for name in (SYSTEM_UPDATE, GMS)
    ]
