"""Ingests with the official CLI, and reads back what GMS stored."""
