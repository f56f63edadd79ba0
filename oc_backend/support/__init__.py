"""Containers and locks that the compiled modules share."""
