"""`hide`, for Python code."""


def hidden(held):
    """The object, out of the cycle collector's sight. Nothing that it holds may lead back to it."""
    return hide(held)
