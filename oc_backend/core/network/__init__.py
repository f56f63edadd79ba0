"""A grammar loaded into flat arrays."""
