"""What a shelf of evidence bundles says over time, and what differs between two of them."""
