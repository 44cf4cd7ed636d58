"""What DataHub stores without complaint, and a person would not want."""
