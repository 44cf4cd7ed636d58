"""What is found in a push."""
