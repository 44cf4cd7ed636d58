"""What a real GMS did with small invented files, and whether another server does the same."""
