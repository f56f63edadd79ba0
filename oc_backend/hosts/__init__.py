"""Thin adapters for the engines. What they share is in `service`, `metrics` and `seams`."""
