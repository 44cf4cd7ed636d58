"""DataHub's schema, its client and its server, as pure code."""
