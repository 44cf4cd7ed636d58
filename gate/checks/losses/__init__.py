"""Records, URNs, the state that a file should leave, and comparison. Nothing here does I/O."""
