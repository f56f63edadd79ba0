"""Draws the plans as a grammar."""
