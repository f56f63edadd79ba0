"""The LALR(1) machine and its certificate."""
