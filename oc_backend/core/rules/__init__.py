"""Side memory: what the JSON text has said so far, and the stateful rules that judge by it."""
