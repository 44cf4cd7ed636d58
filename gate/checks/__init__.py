"""What DataHub would lose, what is unwise, what an upgrade damages, and data contracts."""
