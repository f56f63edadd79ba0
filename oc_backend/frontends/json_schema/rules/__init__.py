"""The documents of the stateful rules: extensions and imports."""
