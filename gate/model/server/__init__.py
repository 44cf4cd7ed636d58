"""The one model of the server. It is pure: `check` runs it in memory, and the stand-in serves it."""
