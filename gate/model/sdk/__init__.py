"""The official CLI and SDK, in an environment of their own."""
