"""The compiled core: lexemes, machines, side memory, masks and guides. It runs without the GIL."""
