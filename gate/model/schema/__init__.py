"""DataHub's schema: entity types, aspects, URNs, and what fits them."""
