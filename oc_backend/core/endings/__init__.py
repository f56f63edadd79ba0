"""Short ways to finish an output, by the structure alone, and what they cost in tokens."""
