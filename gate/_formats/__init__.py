"""What the gate stores and reads again: bundles, profiles and locks, with one codec for each version."""
