"""The evidence bundle: writing it, opening it again, and verifying it."""
