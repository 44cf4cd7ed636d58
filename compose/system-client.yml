# Laid over overlay.yml for the releases whose server does not start without this secret.

services:
  system-update-quickstart:
    environment:
      DATAHUB_SYSTEM_CLIENT_SECRET: ${DATAHUB_SYSTEM_CLIENT_SECRET:?}

  datahub-gms-quickstart:
    environment:
      DATAHUB_SYSTEM_CLIENT_SECRET: ${DATAHUB_SYSTEM_CLIENT_SECRET:?}
