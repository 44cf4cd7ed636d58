# Laid over DataHub's own quickstart file. gate/compose/policy.py holds the merged result to the rules.
# The gate sets every variable: images come from the lock, and secrets are new for each project.

x-owned: &owned
  datahub-gms-gate.owner: ${GATE_OWNER:?}

x-service: &service
  labels: *owned
  platform: ${GATE_PLATFORM:?}
  pull_policy: never
  restart: "no"
  # The engine's default driver may keep no log, or send it to another machine.
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "2" }

services:
  datahub-actions-quickstart: !reset null
  frontend-quickstart: !reset null

  kafka-broker:
    <<: *service
    profiles: !reset []
    image: ${GATE_IMAGE_KAFKA:?}
    # Its health check starts a second JVM beside the broker's.
    mem_limit: 1536m
    ports: !reset []

  mysql:
    <<: *service
    profiles: !reset []
    image: ${GATE_IMAGE_MYSQL:?}
    mem_limit: 1g
    ports: !reset []
    environment:
      MYSQL_PASSWORD: ${GATE_DATABASE_PASSWORD:?}
      MYSQL_ROOT_PASSWORD: ${GATE_DATABASE_PASSWORD:?}

  opensearch:
    <<: *service
    profiles: !reset []
    image: ${GATE_IMAGE_OPENSEARCH:?}
    mem_limit: 2g
    ports: !reset []
    environment:
      # Otherwise it stops indexing when the engine's disk is nearly full, however much room that leaves.
      cluster.routing.allocation.disk.threshold_enabled: "false"
    healthcheck:
      # Upstream's own check, quoted. Unquoted, `&` sends curl to the background and the check always passes.
      test: !override
        - CMD-SHELL
        - curl -sS --fail 'http://search:9200/_cluster/health?wait_for_status=yellow&timeout=0s'

  system-update-quickstart:
    <<: *service
    profiles: !reset []
    image: ${GATE_IMAGE_SYSTEM_UPDATE:?}
    mem_limit: 2g
    volumes: !reset []
    # The specification puts it on both.
    networks: { default: null, bootstrap: null }
    environment:
      DATAHUB_TELEMETRY_ENABLED: "false"
      EBEAN_DATASOURCE_PASSWORD: ${GATE_DATABASE_PASSWORD:?}
      JAVA_OPTS: -Xms512m -Xmx1g
      # Otherwise it looks up the host of the root user's avatar, and fails without DNS. GMS still validates.
      MCP_VALIDATION_URL_ENABLED: "false"

  datahub-gms-quickstart:
    <<: *service
    profiles: !reset []
    image: ${GATE_IMAGE_GMS:?}
    mem_limit: 2g
    volumes: !reset []
    expose: !reset []
    # Docker publishes no port for a container that is on internal networks only.
    networks: { default: null, bootstrap: null }
    ports: !override ["127.0.0.1::8080"]
    environment:
      EBEAN_DATASOURCE_PASSWORD: ${GATE_DATABASE_PASSWORD:?}
      # Its debug log takes 40% of its time. Lost writes are logged all the same.
      LOGGING_LEVEL_COM_LINKEDIN: INFO
      # The gate waits for a consumer lag of zero, which shows only at a commit: by default every 10 s.
      SPRING_KAFKA_CONSUMER_PROPERTIES_AUTO_COMMIT_INTERVAL_MS: "50"
      USAGE_AGGREGATION_ENABLED: "false"
    # Upstream gives up after 93 s; the gate allows 180 s.
    healthcheck: { interval: 2s, timeout: 5s, retries: 45, start_period: 90s }

# Upstream fixes these names, so `down --volumes` would delete a developer's own quickstart data.
networks:
  default:
    name: !reset null
    internal: true
    labels: *owned
  bootstrap:
    labels: *owned

volumes:
  broker:
    name: !reset null
    labels: *owned
  mysqldata:
    name: !reset null
    labels: *owned
  osdata:
    name: !reset null
    labels: *owned
