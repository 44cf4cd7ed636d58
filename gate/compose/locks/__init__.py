"""The pins in locks/: reading them, resolving them afresh and reviewing what moved."""
