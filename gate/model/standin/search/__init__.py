"""What the search index and the lineage service would answer, worked out from the model when asked."""
