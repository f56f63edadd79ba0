"""The three parsers behind one interface, and the threads that run on them."""
