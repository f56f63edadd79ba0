"""Guesses the tokens that come next, for an engine to verify in one forward pass."""
