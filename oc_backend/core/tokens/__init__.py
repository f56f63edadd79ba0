"""The vocabulary as the core reads it, and sets of its tokens."""
