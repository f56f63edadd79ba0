"""Sets of JSON values in a normal form, with and, or and not."""
