"""The producer: its profile, its wheel, its two generations and what they must hold."""
