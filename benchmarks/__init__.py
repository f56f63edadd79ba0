"""Benchmarks beside pinned peers. Run them with `make bench`."""
