"""Metadata files, as the official CLI reads and sends them."""
