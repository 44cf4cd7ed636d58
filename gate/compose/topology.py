"""Name the five services of the stack, and the settings that make one copy of the stack unique."""

from collections.abc import Mapping
from dataclasses import dataclass

from gate.host.redaction import Redactor
from gate.lockfile import ImageLock
from gate.release import MODELLED, Release

AMD64 = "linux/amd64"
ARM64 = "linux/arm64"
LOOPBACK = "127.0.0.1"
GMS_PORT = 8080
SYSTEM_CLIENT_SECRET = "DATAHUB_SYSTEM_CLIENT_SECRET"

KAFKA = "kafka-broker"
MYSQL = "mysql"
OPENSEARCH = "opensearch"
STORES = KAFKA, MYSQL, OPENSEARCH
SYSTEM_UPDATE = "system-update-quickstart"
GMS = "datahub-gms-quickstart"
# Maps each service's name in DataHub's Compose file to its role, which is its name in the image lock.
ROLES = {KAFKA: "kafka", MYSQL: "mysql", OPENSEARCH: "opensearch", SYSTEM_UPDATE: "system-update", GMS: "gms"}


@dataclass(frozen=True)
class StackSettings:
    """Holds the values that fill in the Compose files, which the merged configuration must then show."""

    project: str
    owner: str  # the value of the owner label
    lock: ImageLock
    secrets: Mapping[str, str]
    platform: str = AMD64  # the engine's own, so that nothing is emulated
    reusable: bool = False  # whether compose/reusable.yml applies, as the stack is emptied between its users

    def image(self, service: str) -> str:
        """Return the locked image reference for a service."""
        return self.lock.images[ROLES[service]].reference

    @property
    def variables(self) -> dict[str, str]:
        """Return the environment variables that the Compose files read, except for the secrets."""
        version = self.lock.upstream.version
        return {
            "DATAHUB_VERSION": version,
            "UI_INGESTION_DEFAULT_CLI_VERSION": self.lock.release.pairing.cli,
            "GATE_OWNER": self.owner,
            "GATE_PLATFORM": self.platform,
            **{
                f"GATE_IMAGE_{role.upper().replace('-', '_')}": image.reference
                for role, image in self.lock.images.items()
            },
        }


def generate_secrets(redactor: Redactor, release: Release = MODELLED) -> dict[str, str]:
    """Return new secrets for one stack by variable name, and register them with the redactor."""
    secrets = {
        "DATAHUB_TOKEN_SERVICE_SIGNING_KEY": redactor.new_secret(32),
        "DATAHUB_TOKEN_SERVICE_SALT": redactor.new_secret(32),
        "GATE_DATABASE_PASSWORD": redactor.new_secret(24),
    }
    if release.needs_system_client_secret:
        secrets[SYSTEM_CLIENT_SECRET] = redactor.new_secret(32)
    return secrets
