"""What the search index holds of an entity, and which filters that meets."""
