"""`check`: finds the files, analyses them, and reports what settings and baseline leave."""
