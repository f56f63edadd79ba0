"""From a request's text to a constraint: the compiler, its cache, and the generations of shared tables."""
