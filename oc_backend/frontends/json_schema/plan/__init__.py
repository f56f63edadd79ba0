"""Decides what can be written for each node, so that no choice leads to a dead end."""
