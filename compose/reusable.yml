# Laid over overlay.yml for a stack that is emptied between its users, and never for the stack of a run.
# A reset restores MySQL and OpenSearch behind GMS's back, so GMS must neither cache them nor write unasked.

services:
  system-update-quickstart:
    environment:
      # It creates the indices. Search then shows a write after 1 s, not 3 s.
      ELASTICSEARCH_INDEX_BUILDER_REFRESH_INTERVAL_SECONDS: "1"

  datahub-gms-quickstart:
    environment:
      ELASTICSEARCH_INDEX_BUILDER_REFRESH_INTERVAL_SECONDS: "1"

      # These caches keep users, property definitions, usage, counts, hierarchies and lineage for up to a day.
      CACHE_CLIENT_ENTITY_CLIENT_ENABLED: "false"
      CACHE_CLIENT_USAGE_CLIENT_ENABLED: "false"
      CACHE_KEY_ASPECT_ENTITY_COUNTS_ENABLED: "false"
      ENTITY_GRAPH_CACHE_ENABLED: "false"
      LINEAGE_SEARCH_CACHE_ENABLED: "false"
      # The batch loader keeps a dataset's usage summary for an hour. The other way to load it keeps nothing.
      DATASET_STATS_SUMMARY_BATCH_LOAD_ENABLED: "false"
      # These two caches have no switch, and 1 s is their shortest life. A search across all entity types
      # skips those that the first takes for empty.
      CACHE_ENTITY_COUNTS_TTL_SECONDS: "1"
      POLICY_CACHE_REFRESH_INTERVAL_SECONDS: "1"

      # Audit events reach their index through a topic whose lag GMS does not report.
      DATAHUB_ANALYTICS_TRACING_ENABLED: "false"
      # A scheduled ingestion source, such as the built-in one for documents, would write during a later test.
      # The scheduler has no switch, so its first look at the sources is put off for a year.
      ENABLE_INGESTION_SCHEDULER_HOOK: "false"
      INGESTION_SCHEDULER_DELAYINTERVALSECONDS: "31536000"
