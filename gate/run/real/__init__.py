"""Runs tests and pushes on DataHub itself."""
