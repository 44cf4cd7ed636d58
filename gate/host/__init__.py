"""Processes, environments, polling and redaction: how the gate uses the machine."""
