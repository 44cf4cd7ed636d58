"""Replays the recordings of a real GMS on another server, and lists where the two differ."""
