"""The five services, and what makes one copy of them unique."""

from collections.abc import Mapping
from dataclasses import dataclass

from gate.host.redaction import Redactor
from gate.lockfile import ImageLock

PLATFORM = "linux/amd64"
LOOPBACK = "127.0.0.1"
GMS_PORT = 8080

KAFKA, MYSQL, OPENSEARCH = STORES = "kafka-broker", "mysql", "opensearch"
SYSTEM_UPDATE = "system-update-quickstart"
GMS = "datahub-gms-quickstart"
# Upstream's name for each service, and the lock's.
ROLES = {KAFKA: "kafka", MYSQL: "mysql", OPENSEARCH: "opensearch", SYSTEM_UPDATE: "system-update", GMS: "gms"}


@dataclass(frozen=True)
class StackSettings:
    """What the Compose files are filled in with, and so what their merged form must show."""

    project: str
    owner: str
    lock: ImageLock
    secrets: Mapping[str, str]

    def image(self, service: str) -> str:
        return self.lock.images[ROLES[service]].reference

    @property
    def variables(self) -> dict[str, str]:
        """All but the secrets."""
        version = self.lock.upstream.version
        return {
            "DATAHUB_VERSION": version,
            "UI_INGESTION_DEFAULT_CLI_VERSION": version.removeprefix("v"),
            "GATE_OWNER": self.owner,
            **{
                f"GATE_IMAGE_{role.upper().replace('-', '_')}": image.reference
                for role, image in self.lock.images.items()
            },
        }


def new_secrets(redactor: Redactor) -> dict[str, str]:
    return {
        "DATAHUB_TOKEN_SERVICE_SIGNING_KEY": redactor.new_secret(32),
        "DATAHUB_TOKEN_SERVICE_SALT": redactor.new_secret(32),
        "GATE_DATABASE_PASSWORD": redactor.new_secret(24),
    }
