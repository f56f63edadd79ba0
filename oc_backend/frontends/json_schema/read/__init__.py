"""Reads a schema document into the nodes of the algebra."""
