"""The locked DataHub stack under Docker Compose: preflight, images, policy, start and teardown."""
