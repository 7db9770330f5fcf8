"""One decoder for each family of slide files."""
