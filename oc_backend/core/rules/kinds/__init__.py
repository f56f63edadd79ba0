"""One file for each stateful rule; see `rule.pyx`."""
